"""Changed rules: the same edit in both programs gives the same episodes and value tables."""

import re
import struct

import pytest

from course import Course
from policy import Policy
from racetrack import COURSE1, COURSE2, rand, srand
from tests.helpers import EPSILON, METHODS, edit_file, run_python
from tests.ruby import DRIVER, get_listing_name, get_ruby_stdout
from value import Value

SMALL_MAP = "oo...G\no....G\n....oo\n...ooo\nSSSooo\n"
SCRIPT = "the script"

# name: (file, (old, new) in the Ruby, the same in the port). In new, {} is replaced by old.
EDITS = {
    "noise": (
        "course",
        ("ax, ay = to_ax_ay", 'action = "0,0" if Random.rand < 0.1; {}'),
        ("ax, ay = self.to_ax_ay", 'action = "0,0" if rand() < 0.1 else action; {}'),
    ),
    "restart": (
        "course",
        ("reward = -5", "next_state = @starts.sample; {}"),
        ("reward = -5", "next_state = sample(self.starts); {}"),
    ),
    "step counter": (  # draws no random number, but next_state depends on the step count
        "course",
        ("ax, ay = to_ax_ay", '@n = (@n || 0) + 1; action = "0,0" if @n % 7 == 0; {}'),
        (
            "ax, ay = self.to_ax_ay",
            'self.n = vars(self).get("n", 0) + 1; action = action if self.n % 7 else "0,0"; {}',
        ),
    ),
    "crash reward": ("course", ("reward = -5", "reward = -20"), ("reward = -5", "reward = -20")),
    "goal reward": (
        "course",
        ("return next_state", "reward = 10 if goal?(next_state); {}"),
        ("return next_state", "reward = 10 if self.is_goal(next_state) else reward; {}"),
    ),
    "speed limit": ("racetrack", ("SPEED = 4", "SPEED = 2"), ("SPEED = 4", "SPEED = 2")),
    "step size": (
        "value",
        ("@value[state][action] =", "@value[state][action] += (reward - get(state, action)) / 8 #"),
        (
            "self._value[state][action] =",
            "self._value[state][action] += (reward - self.get(state, action)) / 8 #",
        ),
    ),
    "threshold": (SCRIPT, ("< ((@epsilon /", "< ((0.6 /"), ("< (self._epsilon /", "< (0.6 /")),
    "moved goal": (  # after 100 episodes
        SCRIPT,
        (
            "states = Array.new",
            "@count = (@count || 0) + 1; @count == 101 && "
            "@course.instance_eval { @course_info = ['ooG...'.chars, 'o.....'.chars] "
            "+ @course_info[2..] }; {}",
        ),
        (
            "states = []",
            "self.count = getattr(self, 'count', 0) + 1\n        if self.count == 101: "
            "self._course._course_info = ('ooG...', 'o.....') + self._course._course_info[2:]"
            "\n        {}",
        ),
    ),
    "on: discount": (
        SCRIPT,
        ("- i].inject(:+)", "- i].reverse.inject { |g, r| r + 0.9 * g }"),
        ("reward + reward_sum", "reward + 0.9 * reward_sum"),
    ),
    "off: discount": (
        SCRIPT,
        ("+= rewards.pop", "= rewards.pop + 0.9 * reward_sum"),
        ("+= rewards.pop()", "= rewards.pop() + 0.9 * reward_sum"),
    ),
    "on: fraction": ("course", ("reward = -1", "reward = -0.1"), ("reward = -1", "reward = -0.1")),
    "off: fraction": ("course", ("reward = -5", "reward = -2.3"), ("reward = -5", "reward = -2.3")),
}
CASES = [
    (method, name)
    for method in METHODS
    for name in EDITS
    if ":" not in name or name.startswith(method)
]

RUBY_TRAINING = """
    method, epsilon, seed, episodes, map, verbose = ARGV
    learner_class = ComparisonDriver.load_script(method, epsilon)
    srand(seed.to_i)
    course, value = Racetrack::Course.new(map.tr("/", "\\n")), Racetrack::Value.new
    learner = learner_class.new(course, value, Racetrack::Policy.new(course), epsilon.to_f)
    episodes.to_i.times { learner.simulate(nil, true, verbose == "True") }
    %w[value points weights].each do |table|
      value.instance_variable_get("@#{table}").each do |state, row|
        row.each { |action, n| puts [table, state, action, [n].pack("G").unpack1("H*")].join(" ") }
      end
    end
"""


def run_port_training(method, epsilon, seed, episodes, text, verbose=True):
    """RUBY_TRAINING in Python: print each training step, then the tables' bits in order."""
    srand(seed)
    course, value = Course(text.replace("/", "\n")), Value()
    learner = METHODS[method](course, value, Policy(course), epsilon)
    for _ in range(episodes):
        learner.simulate(None, True, verbose)
    for table in "value", "points", "weights":
        for state, row in getattr(value, f"_{table}").items():
            for action, n in row.items():
                print(table, state, action, struct.pack(">d", n).hex())


def run_both_trainings(ruby_directory, project_copy, method, seed, episodes, text, verbose=True):
    args = method, EPSILON[method], seed, episodes, text.replace("\n", "/"), verbose
    result = run_python(
        "-c", f"from {__name__} import run_port_training; run_port_training{args}", cwd=project_copy
    )
    assert result.returncode == 0, result.stderr
    ruby_stdout = get_ruby_stdout(ruby_directory, "-r", DRIVER, "-e", RUBY_TRAINING, *args)
    return ruby_stdout.splitlines(), result.stdout.splitlines()


def edit_port(project_copy, name, method="on"):
    file_stem, _, (old, new) = EDITS[name]
    path = project_copy / (f"{method}_policy_mc.py" if file_stem == SCRIPT else f"{file_stem}.py")
    edit_file(path, old, new.replace("{}", old))
    edit_file(
        project_copy / "course.py", "from racetrack import", "from racetrack import rand, sample,"
    )


def edit_ruby(directory, name, method="on"):
    file_stem, (old, new), _ = EDITS[name]
    file_name = get_listing_name(method) if file_stem == SCRIPT else f"{file_stem}.rb"
    edit_file(directory / file_name, old, new.replace("{}", old))
    if name == "on: fraction":  # as tests/README.md advises: add up the rewards in the port's order
        edit_file(directory / get_listing_name(method), "- i].inject", "- i].reverse.inject")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("seed", "text"), [(0, COURSE1), (7, COURSE2), (2**32 - 1, COURSE1)], ids=[1, 2, 1]
)
def test_value_tables_match_ruby_without_edits(ruby_directory, project_copy, method, seed, text):
    ruby_lines, port_lines = run_both_trainings(
        ruby_directory, project_copy, method, seed, 300, text, verbose=False
    )
    assert port_lines == ruby_lines and port_lines[-1].startswith("weights ")


@pytest.mark.parametrize(("method", "name"), CASES)
def test_training_matches_ruby_after_the_same_edit(ruby_copy, project_copy, method, name, capsys):
    edit_ruby(ruby_copy, name, method)
    edit_port(project_copy, name, method)
    ruby_lines, port_lines = run_both_trainings(ruby_copy, project_copy, method, 1, 200, SMALL_MAP)
    assert port_lines == ruby_lines
    run_port_training(method, EPSILON[method], 1, 200, SMALL_MAP)
    assert port_lines != capsys.readouterr().out.splitlines()  # the edit affects the run


@pytest.mark.parametrize("method", METHODS)
def test_training_matches_ruby_on_a_map_with_both_cases_of_o(ruby_copy, project_copy, method):
    # Not tests.compare: it gives the Ruby the normalized map, which hides a wrong normalization.
    course_path, line = project_copy / "course.py", "return next_state"
    edit_file(course_path, '"goal"}', '"goal", "O": "oil"}')
    edit_file(course_path, line, f'reward -= 2 * (self.course_info(new_x, new_y) == "O"); {line}')
    ruby_rule = 'reward -= 2 if course_info(new_x, new_y) == "O"'
    edit_file(ruby_copy / "course.rb", line, f"{ruby_rule}; {line}")
    text = SMALL_MAP.replace("....oo", ".OO.oo")
    ruby_lines, port_lines = run_both_trainings(ruby_copy, project_copy, method, 1, 200, text)
    assert port_lines == ruby_lines
    assert {"-1", "-3", "-5"} == set(re.findall(r"reward: (\S+)", "\n".join(ruby_lines)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["noise", "restart", "step counter", "goal reward"])
def test_comparison_applies_the_edits_of_both_programs(
    ruby_copy, project_copy, course_file, method, name
):
    course_file.write_text(SMALL_MAP)
    args = ruby_copy, method, "--seed=1", "--course", course_file
    args += "--episodes=30", "--report-every=2"
    edit_ruby(ruby_copy, name)
    assert run_python("-B", "-m", "tests.compare", *args, cwd=project_copy).returncode == 1
    edit_port(project_copy, name)
    assert run_python("-B", "-m", "tests.compare", *args, cwd=project_copy).returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_noise_in_a_subclass_is_not_cached(method):
    class NoisyCourse(Course):
        def step(self, state, action):
            return super().step(state, "0,0" if rand() < 0.1 else action)

    srand(0)
    course = NoisyCourse(SMALL_MAP)
    learner = METHODS[method](course, Value(), Policy(course), 0.4)
    outcomes = {}
    for _ in range(2000):
        episode = learner.simulate()
        for state, action, next_state in zip(episode.states, episode.actions, episode.states[1:]):
            if course.is_start(state) and state.endswith(",0,0"):
                outcomes.setdefault((state, action), []).append(next_state == state)
    stayed_flags = max(outcomes.values(), key=len)
    assert len(stayed_flags) > 300 and 0.05 < sum(stayed_flags) / len(stayed_flags) < 0.15


def test_update_can_be_overridden():
    class LastReturnValue(Value):
        def update(self, state, action, reward, weight=1.0):
            self._value[state][action] = reward

    srand(0)
    course, value = Course(SMALL_MAP), LastReturnValue()
    episode = METHODS["on"](course, value, Policy(course), 0.4).simulate()
    assert value.get(episode.states[0], episode.actions[0]) == episode.total


def run_edited_script(project_copy, course_file, *flags):
    course_file.write_text(SMALL_MAP)
    args = "--seed=1", "--course", course_file, "--course", course_file, "--episodes=300", *flags
    return run_python("on_policy_mc.py", *args, cwd=project_copy)


@pytest.mark.parametrize("name", ["noise", "restart"])
def test_stochastic_rule_has_no_optimum_and_training_continues(project_copy, course_file, name):
    edit_port(project_copy, name)
    result = run_edited_script(project_copy, course_file, "--summary", "--draw")
    assert result.returncode == 0 and re.fullmatch("no optimum: .*stochastic.*\n", result.stderr)
    assert len(re.findall(r"^ +300 +\S+ +- +- +- +0\b", result.stdout, re.M)) == 2
    assert result.stdout.count("learned:") == 6 and "best:" not in result.stdout
    traces = run_edited_script(project_copy, course_file).stdout  # no search, same episodes
    totals = re.findall(r"total rewards: (.*)", traces)
    assert totals and re.findall(r"learned: total (.*)", result.stdout) == totals


def test_optimum_and_drawing_reflect_a_changed_map(project_copy):
    wall_code = """if batch[0] > 1:
                course._course_info = tuple(
                    row[:8] + ("o",) * 6 + row[14:] if 10 <= y <= 17 else row
                    for y, row in enumerate(course._course_info)
                )
            for _ in report"""
    edit_file(project_copy / "off_policy_mc.py", "for _ in report", wall_code)
    args = "--seed=1", "--course=1", "--episodes=20", "--report-every=10", "--summary", "--draw"
    text = run_python("off_policy_mc.py", *args, cwd=project_copy).stdout
    # Both means are from value iteration on the Ruby's Course, in test_ruby.py.
    assert [line.split()[2] for line in text.splitlines()[3:5]] == ["-9.33", "-12.00"]
    right_panel = [line[40:] for line in text.splitlines()]
    positions = re.findall(r"\((\d+),(\d+)\)", "".join(right_panel))
    assert positions and not any(8 <= int(x) <= 13 and 10 <= int(y) <= 17 for x, y in positions)
    assert {len(line) for line in right_panel if line.startswith("12 ")} <= {3 + 4}  # x 4 to 7


def test_optimum_is_discarded_if_a_learned_total_exceeds_it(project_copy, course_file):
    edit_file(
        project_copy / "on_policy_mc.py", "rewards.append(reward)", "rewards.append(reward / 100)"
    )
    result = run_edited_script(project_copy, course_file, "--summary")
    assert "exceeds the computed optimum" in result.stderr
    assert result.stdout.splitlines()[-1].split()[2:5] == ["-"] * 3


def test_get_valid_actions_can_return_a_list(project_copy, course_file):
    original_stdout = run_edited_script(project_copy, course_file).stdout
    edit_file(project_copy / "course.py", "return tuple(valid_actions)", "return valid_actions")
    assert "total rewards" in original_stdout
    assert run_edited_script(project_copy, course_file).stdout == original_stdout
