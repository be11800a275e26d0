"""The documentation's examples, sample output, links and rule changes."""

import re
import subprocess
from ast import literal_eval
from collections import Counter
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from multiprocessing import get_context

import pytest

from course import Course
from experiment.optimum import find_optimal_routes
from tests.helpers import METHODS, ROOT, copy_project, edit_file, get_script_stdout, run_python
from tests.recipes import (
    EDIT_PATTERN,
    EXPERIMENT_README,
    NEW_CELL,
    NOISE,
    RECIPES,
    RULE_ROWS,
    TRAINING_NOISE,
    UNWEIGHTED,
    apply_recipe,
    find_code_blocks,
    find_section,
    search_prose,
)
from tests.record import SHORT_ARGS, read_short_trace
from tests.ruby import get_listing_name
from tests.terminal import requires_posix

README = (ROOT / "README.md").read_text(encoding="utf-8")
TESTS_README = (ROOT / "tests" / "README.md").read_text(encoding="utf-8")

CASES = [
    (method, name)
    for method in METHODS
    for name in (*RECIPES, NOISE, TRAINING_NOISE, NEW_CELL)
    if "-policy" not in name or f"{method}-policy" in name
]


def test_every_rule_change_row_is_parsed():
    assert [name for name, _, _ in RULE_ROWS[1:] if name not in RECIPES] == [
        "Crossing the goal line"
    ]
    assert all(re.search(EDIT_PATTERN, text) for _, text in RECIPES.values())


TRAINING_CODE = """if True:
    import pickle, sys
    from course import Course
    from policy import Policy
    from racetrack import srand
    from tests.helpers import EPSILON, METHODS
    from value import Value
    srand(1)
    method, course = sys.argv[1], Course(sys.argv[2])
    learner = METHODS[method](course, Value(), Policy(course), EPSILON[method])
    episodes = []
    for episode_index in range(3000):
        learner.simulate()
        if episode_index >= 2000 and episode_index % 100 == 0:
            episodes += [learner.simulate(start, False) for start in course.starts]
    pickle.dumps(learner)
    print(sum(e.reached_goal and len(e.steps) <= 20 for e in episodes) / len(episodes))
"""
LONG_BEND = "oo........G\n" * 3 + "o.....ooooo\n" * 8 + "oSSSSSooooo\n"
MUD_BEND = LONG_BEND.replace("o.....o", "o..~~~o")


@pytest.mark.parametrize(("method", "name"), CASES)
def test_learner_trains_and_pickles_after_each_recipe(project_copy, method, name):
    apply_recipe(project_copy, method, name)
    course = MUD_BEND if name == NEW_CELL else LONG_BEND
    result = run_python("-c", TRAINING_CODE, method, course, cwd=project_copy)
    assert result.stderr == ""
    # The fraction of episodes that reach a goal. Noise can halve it; untrained, it is under 0.1.
    assert float(result.stdout) > 0.4


def test_unweighted_recipe_gives_every_step_weight_1(project_copy):
    apply_recipe(project_copy, "off", UNWEIGHTED)
    code = """if True:
        from off_policy_mc import *
        import off_policy_mc
        off_policy_mc.rand = lambda: 0.9  # never explore
        course, value = Course("S.....G"), Value()
        policy = Policy(course)
        for state in "0,0,0,0", "1,0,1,0", "3,0,2,0":
            policy.set(state, "1,0")
        OffPolicyMonteCarloMethod(course, value, policy, 0.5).simulate()
        print(*(row["1,0"] for row in value._weights.values()))
    """
    # Without the edit, the weights are 16/5, 9/5 and 1: see test_methods.py.
    assert run_python("-c", code, cwd=project_copy).stdout == "1.0 1.0 1.0\n"


@pytest.fixture
def up_and_right_project(project_copy):
    apply_recipe(project_copy, "on", "Up and right only")
    # Low enough to reach quickly, but well above the episode length of an untrapped car.
    edit_file(
        project_copy / "experiment" / "episode.py", "MAX_STEPS = 10_000_000", "MAX_STEPS = 100_000"
    )
    return project_copy


def is_trapped(project_copy, method, course):
    """Whether a run ends at the step limit. Otherwise, an episode must reach a goal."""
    (project_copy / "trap.txt").write_text(course)
    args = "-B", f"{method}_policy_mc.py", "--seed=1", "--course=trap.txt", "--episodes=1000"
    result = run_python(*args, cwd=project_copy)
    if result.returncode == 1 and "rules may have trapped the car" in result.stderr:
        return True
    assert result.returncode == 0 and "total rewards" in result.stdout, result.stderr
    return False


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trap", ["..oo\n...G\nS.oo\n", "oGo\n...\nS..\n"], ids=["above", "right"])
def test_trapped_car_reaches_the_step_limit_unless_it_restarts(up_and_right_project, method, trap):
    assert is_trapped(up_and_right_project, method, trap)
    apply_recipe(up_and_right_project, method, "Restart after a crash")
    assert not is_trapped(up_and_right_project, method, trap)


def mirror_map(course):
    return "\n".join(row[::-1] for row in course.split())


@pytest.mark.parametrize("method", METHODS)
def test_trapped_starts_need_a_mirrored_map_despite_the_restart(up_and_right_project, method):
    (course,) = find_code_blocks(EXPERIMENT_README, "text")
    apply_recipe(up_and_right_project, method, "Restart after a crash")
    assert is_trapped(up_and_right_project, method, course)
    assert not is_trapped(up_and_right_project, method, mirror_map(course))


U_TURN = """\
...........
...........
...ooooo...
...oooooGGG
...oooooooo
SSSoooooooo
"""


@pytest.mark.parametrize("method", METHODS)
def test_u_turn_traps_the_car_until_up_and_right_only_is_removed(up_and_right_project, method):
    for name in "Restart after a crash", "No penalty for a crash", NOISE:
        apply_recipe(up_and_right_project, method, name)
    assert is_trapped(up_and_right_project, method, U_TURN)
    assert is_trapped(up_and_right_project, method, mirror_map(U_TURN))
    (name,) = search_prose(EXPERIMENT_README, 'U-turn, .*? leave out "(.*?)"')
    *_, added = re.search(EDIT_PATTERN, RECIPES[name][1]).groups()
    edit_file(up_and_right_project / "course.py", added, "")
    assert not is_trapped(up_and_right_project, method, U_TURN)


@pytest.mark.parametrize("name", ["COURSE1", "COURSE2"])
def test_up_and_right_only_has_no_trap_on_built_in_courses(project_copy, name):
    apply_recipe(project_copy, "on", "Up and right only")
    code = f"""if True:
        from course import Course
        from racetrack import {name}
        from tests.courses import enumerate_transitions
        course = Course({name})
        edges = [(state, next_state) for state, _, next_state, _ in enumerate_transitions(course)]
        next_states = {{next_state for _, next_state in edges}}
        connected = set(filter(course.is_goal, next_states))
        while added := {{source for source, target in edges if target in connected}} - connected:
            connected |= added
        print(len(next_states - connected))
    """
    assert run_python("-c", code, cwd=project_copy).stdout == "0\n"


def test_noise_cancels_one_action_in_ten(project_copy):
    apply_recipe(project_copy, "on", NOISE)
    code = """if True:
        from course import Course
        from racetrack import srand
        srand(0)
        course = Course("S.G")
        print(*(course.step("0,0,0,0", "1,0")[0] for _ in range(10_000)))
    """
    outcomes = Counter(run_python("-c", code, cwd=project_copy).stdout.split())
    assert outcomes.keys() == {"0,0,0,0", "1,0,1,0"} and 900 < outcomes["0,0,0,0"] < 1100


@pytest.mark.parametrize(("name", "optimum"), [(NOISE, "-"), (TRAINING_NOISE, "-3.00")])
def test_only_reports_without_noise_have_an_optimum(project_copy, course_file, name, optimum):
    apply_recipe(project_copy, "off", name)
    args = "--seed=1", "--course", course_file, "--episodes=100", "--summary"
    result = run_python("off_policy_mc.py", *args, cwd=project_copy)
    assert result.stdout.splitlines()[-1].split()[2] == optimum
    assert ("stochastic" in result.stderr) == (optimum == "-")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", [NOISE, TRAINING_NOISE, "A decaying epsilon"])
def test_recipe_compares_equal_with_the_same_ruby_edit(
    ruby_copy, project_copy, course_file, method, name
):
    course_file.write_text(LONG_BEND)
    args = "-B", "-m", "tests.compare", ruby_copy, method, "--seed=1", "--course", course_file
    args += "--episodes=1000", "--epsilon=0.4"
    apply_recipe(project_copy, method, name)
    assert run_python(*args, cwd=project_copy).returncode == 1

    course_path, script_path = ruby_copy / "course.rb", ruby_copy / get_listing_name(method)
    noise_line, writer_line, switch_line = search_prose(
        EXPERIMENT_README, "`step` with `(.*?)`.*? put `(.*?)`.*? with `(.*?)`"
    )
    if name in RECIPES:
        edit_file(script_path, "starts.sample", "starts.sample; @epsilon *= 0.99999")
    else:
        edit_file(course_path, "def step(state, action)", f"def step(state, action)\n{noise_line}")
    if name == TRAINING_NOISE:
        edit_file(course_path, "def step(", f"{writer_line}\ndef step(")
        edit_file(script_path, "if start == nil", f"{switch_line}\nif start == nil")
    assert run_python(*args, cwd=project_copy).returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_new_cell_is_rejected_until_the_recipe_gives_it_a_reward(project_copy, course_file, method):
    course_file.write_text("S~.~..G\n")
    args = "-B", f"{method}_policy_mc.py", "--seed=1", "--course", course_file, "--episodes=500"
    result = run_python(*args, cwd=project_copy)
    assert result.returncode == 2 and "found '~'" in result.stderr

    apply_recipe(project_copy, method, NEW_CELL)
    stdout = run_python(*args, "--draw", cwd=project_copy).stdout
    # The first step crashes or lands on mud. The route by x = 1, 3, 6 totals -3 - 3 - 1, but the
    # route by x = 1, 2, 4, 6 totals -3 - 1 - 1 - 1, and leaves the mud at x = 3 visible.
    assert "best: total -6\n" in stdout and "0 012~3.4\n" in stdout


@pytest.mark.parametrize("method", METHODS)
def test_new_cell_compares_equal_with_the_same_ruby_edit(
    ruby_copy, project_copy, course_file, method
):
    course_file.write_text(MUD_BEND)
    args = "-B", "-m", "tests.compare", ruby_copy, method, "--seed=1", "--course", course_file
    args += ("--episodes=1000",)
    apply_recipe(project_copy, method, NEW_CELL)
    assert run_python(*args, cwd=project_copy).returncode == 1
    section = find_section(EXPERIMENT_README, NEW_CELL)
    anchor_line, line = search_prose(section, "lines above `(.*?)`.* add `(.*?)` above the same")
    edit_file(ruby_copy / "course.rb", anchor_line, f"{line}\n{anchor_line}")
    assert run_python(*args, cwd=project_copy).returncode == 0


def test_unweighted_recipe_compares_equal_with_the_same_ruby_edit(ruby_copy, project_copy):
    args = "-B", "-m", "tests.compare", ruby_copy, "off", "--seed=1", "--course=2"
    args += "--episodes=1000", "--epsilon=0.4"
    apply_recipe(project_copy, "off", UNWEIGHTED)
    assert run_python(*args, cwd=project_copy).returncode == 1
    *_, old, new = re.search(EDIT_PATTERN, RECIPES[UNWEIGHTED][1]).groups()
    edit_file(ruby_copy / get_listing_name("off"), old, new)
    assert run_python(*args, cwd=project_copy).returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_suggested_decay_compares_equal_on_a_long_course(
    ruby_copy, project_copy, course_file, method
):
    (decay,) = search_prose(TESTS_README, "as `([^`]*@n)` does")
    ruby = f"@n = (@n || 0) + 1; @epsilon = {decay}"
    port = f"self.n = getattr(self, 'n', 0) + 1; self._epsilon = {decay.replace('@', 'self.')}"
    edit_file(ruby_copy / get_listing_name(method), "starts.sample", f"starts.sample; {ruby}")
    edit_file(project_copy / f"{method}_policy_mc.py", "sample(starts)", f"sample(starts); {port}")
    course_file.write_text(f"S{'.' * 99}G\n" * 3)  # a decay from 1.3 reaches the step limit here
    args = ruby_copy, method, "--seed=1", "--course", course_file, "--episodes=5"
    result = run_python("-m", "tests.compare", *args, cwd=project_copy)
    assert result.stdout.startswith("equal"), result.stderr


def test_python_example_learns_an_optimal_route(capsys):
    namespace = {}
    exec("".join(find_code_blocks(README, "python")), namespace)
    values, episode_line, mean, optimal_totals = capsys.readouterr().out.splitlines()
    # The goal is four cells across: two steps cover at most 1 + 2, and three can do it.
    assert episode_line.endswith(" -3 True") and len(namespace["episode"].steps) == 3
    assert mean == "-3.0"
    # From the second start, two steps cover 1 + 2 cells across, but only by landing on a wall.
    assert optimal_totals == "[-3, -3]"
    assert len(literal_eval(values)) == 8 and max(literal_eval(values).values()) < -3


def test_python_example_reports_when_no_episode_finishes(capsys):
    # With no training, and no action that changes its velocity, the car never leaves the start.
    code = find_code_blocks(README, "python")[0].replace("range(5000)", "range(0)")
    code = code.replace("\nstart =", "\ncourse.get_valid_actions = lambda _: ['0,0']\nstart =")
    exec(code, {})
    _, episode_line, mean = capsys.readouterr().out.splitlines()
    assert episode_line.endswith(" False") and mean == "no episode finished"


@requires_posix
def test_mdp_lib_conversion_keeps_o_as_road(tmp_path):
    (recipe,) = find_code_blocks(find_section(EXPERIMENT_README, "Other tools' tracks"), "sh")
    (tmp_path / "barto-big.track").write_text("7\n4\nXXXXXXX\nXSooGXX\nX     X\nXXXXXXX\n")
    subprocess.run(["sh", "-c", recipe], cwd=tmp_path, check=True)
    course = Course((tmp_path / "big.txt").read_text())
    assert len(course.cells) == 9  # rows of 4 and 5
    assert [route.total for route in find_optimal_routes(course)] == [-2]  # one cell, then two


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "bom"])
def test_course_file_is_loaded_from_python(tmp_path, bom, newline):
    course = find_code_blocks(README, "text")[1]
    (tmp_path / "bend.txt").write_bytes((bom + course.replace("\n", newline)).encode("utf-8"))
    (call,) = search_prose(README, "not a file name: `(.*?)`")
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from course import Course"
    result = run_python("-c", f"{code}; c = {call}; print(*c.starts, len(c.cells))", cwd=tmp_path)
    assert result.stdout == "0,3,0,0 19\n", result.stderr  # its rows have 7, 8, 2 and 2 cells


def capture_short_trace(method):
    with redirect_stdout(StringIO()) as text:
        import_module(f"{method}_policy_mc").main(SHORT_ARGS)
    return text.getvalue()


def test_parallel_processes_each_print_the_recorded_trace():
    methods = [*METHODS] * 2  # more runs than workers, so that a worker is reused
    with get_context("spawn").Pool(2) as pool:  # under Wine, ProcessPoolExecutor itself hangs
        traces = pool.map_async(capture_short_trace, methods).get(timeout=600)
    assert traces == [read_short_trace(method) for method in methods]


@pytest.mark.parametrize("method", METHODS)
def test_course_2_alone_differs_from_the_second_half_of_a_full_run(method):
    args = "--seed=42", "--episodes=20", "--totals-only"
    both_courses = get_script_stdout(method, *args)
    first_course = get_script_stdout(method, *args, "--course=1")
    assert both_courses.startswith(first_course) and "コース2" in both_courses[len(first_course) :]
    assert both_courses != first_course + get_script_stdout(method, *args, "--course=2")


@pytest.mark.parametrize("method", METHODS)
def test_notebook_in_another_directory_imports_the_port(tmp_path, method):
    project_copy = copy_project(tmp_path / "強化学習" / "racetrack")
    notebook_directory = project_copy.parent  # also on sys.path, with conflicting names
    for name in "course", "policy", "value":
        (notebook_directory / name).mkdir()
    (notebook_directory / "experiment.py").touch()
    (line,) = search_prose(README, "or begin it with `(.*?)`")
    line = line.replace("path/to/the/project", str(project_copy))
    cell = f"import {method}_policy_mc; {method}_policy_mc.main({SHORT_ARGS})"
    result = run_python("-c", f"{line}\n{cell}", cwd=notebook_directory)
    assert result.stdout == read_short_trace(method), result.stderr


def test_sample_drawing_matches_the_script_output(tmp_path):
    _, course, drawing = find_code_blocks(README, "text")
    (tmp_path / "bend.txt").write_text(course)
    args = re.search(r"python on_policy_mc.py (--course bend.txt .*?)`", README)[1].split()
    assert drawing.count("\n") == 6 and drawing in get_script_stdout("on", *args, cwd=tmp_path)


@pytest.mark.parametrize("method", METHODS)
def test_comparison_example_finds_no_difference(ruby_directory, method):
    args = re.search(r"python -m tests.compare post.txt on (.*)", README)[1].split()
    result = run_python("-m", "tests.compare", ruby_directory, method, *args, cwd=ROOT)
    assert result.stdout.startswith("equal"), result.stderr


def test_sample_summary_matches_the_script_output():
    (args,) = search_prose(README, "`python on_policy_mc.py ([^`]* --summary)`")
    assert get_script_stdout("on", *args.split()) == find_code_blocks(README, "text")[0]


@pytest.mark.parametrize("directory", [".", "experiment", "tests"])
def test_internal_links_resolve(directory):
    page = (ROOT / directory / "README.md").read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page)
    assert links
    for name, anchor in links:
        text = (ROOT / directory / (name or "README.md")).read_text(encoding="utf-8")
        headings = [re.sub(r"[^\w -]", "", line) for line in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in [line.lower().replace(" ", "-") for line in headings]
