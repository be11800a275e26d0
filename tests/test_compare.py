"""python -m tests.compare. The tests that run Ruby need --ruby."""

import os
import re
import subprocess
import sys

import pytest

from tests import compare
from tests.comparison import find_first_difference
from tests.helpers import METHODS, ROOT, edit_file, get_script_stdout, run_python, run_script
from tests.ruby import DRIVER, LISTINGS, get_listing_name, locate_listings
from tests.terminal import requires_posix, run_in_terminal

QUICK_ARGS = ["--seed=1", "--course=2", "--episodes=3"]


def run_comparison(*args, cwd=ROOT, **options):
    return run_python("-m", "tests.compare", *args, cwd=cwd, **options)


def format_post(bodies):
    return "".join(f"見出し\n\n#===\n# {name}\n#===\n{text}\n" for name, text in bodies.items())


FILE_VARIANTS = {
    "clean": str,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "indented headings": lambda text: re.sub(r"(?m)^(?=見出し)", " " * 8, text),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
def test_listings_are_extracted_with_their_line_numbers(tmp_path, variant):
    path = tmp_path / "post.txt"
    text = (
        format_post({name: f"  # コース\nputs '{name}'" for name in LISTINGS}) + "終わり\nputs 0\n"
    )
    path.write_bytes(variant(text).encode("utf-8"))
    with locate_listings(path) as directory:
        for i, name in enumerate(LISTINGS):
            expected = "\n" * (7 * i + 3) + f"# {name}\n#===\n  # コース\nputs '{name}'\n"
            assert (directory / name).read_text(encoding="utf-8") == expected
    assert os.listdir(tmp_path) == ["post.txt"] and not directory.exists()


def test_error_names_the_missing_file_listing_or_program(tmp_path):
    def get_error_message(*args):
        result = run_comparison(*args, env={**os.environ, "PATH": str(tmp_path / "missing")})
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        return result.stderr

    path = tmp_path / "post.txt"
    assert "No such file" in get_error_message(path, "on")
    path.write_text("Only words.")
    assert "no listings" in get_error_message(path, "on")
    path.write_text(format_post(dict.fromkeys(LISTINGS[1:], "")), encoding="utf-8")
    assert "no listing for racetrack.rb" in get_error_message(path, "on")
    for name in LISTINGS[:-1]:
        (tmp_path / name).touch()
    assert f"no listing for {get_listing_name('off')}" in get_error_message(tmp_path, "on")
    (tmp_path / get_listing_name("off")).touch()
    assert "cannot find the program ruby" in get_error_message(tmp_path, "on")


@pytest.mark.parametrize("option", ["--epsilon=0", "--seed=-1", "--episodes=x", "--course=none"])
def test_invalid_option_gets_the_same_message_as_in_the_scripts(ruby_directory, option):
    result = run_comparison(ruby_directory, "on", option)
    assert (result.returncode, result.stderr) == (2, run_script("on", option).stderr)


def test_first_difference_is_located_and_reading_stops():
    common_lines = ["a.txt\n", "[1]\n", "<start: 1>\n"]
    common_lines += ["b.txt\n", "[2]\n", "<start: 2>\n", "<start: 3>\n"]
    ruby = iter([*common_lines, "x\n", "unread\n"])
    assert find_first_difference(ruby, [*common_lines, "x \n"], ["a.txt", "b.txt"]) == (
        False,
        ["different at line 8, b.txt, report 2, start 3", "  Ruby:   x", "  Python: x "],
    )
    assert list(ruby) == ["unread\n"]


def test_shorter_output_is_a_difference():
    assert find_first_difference(["a\n"], ["a\n", "\n"], [])[1][1] == "  Ruby:   (no more output)"
    assert find_first_difference(["a\n", "\n"], ["a\n"], [])[1][2] == "  Python: (no more output)"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("variant", ["Windows", "indented headings", "trailing spaces"])
def test_saved_post_compares_equal_despite_a_cycle(ruby_directory, tmp_path, method, variant):
    path = tmp_path / "投稿.txt"
    text = "".join(f"見出し\n{(ruby_directory / name).read_text('utf-8')}" for name in LISTINGS)
    path.write_bytes(FILE_VARIANTS[variant](text).encode("utf-8"))
    port_stdout = get_script_stdout(method, *QUICK_ARGS)
    result = run_comparison(path, method, *QUICK_ARGS)
    assert "no goal" in port_stdout and (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"equal: {len(port_stdout.splitlines()):,} lines compared\n"


def test_injected_difference_stops_a_long_run(ruby_copy):
    edit_file(ruby_copy / get_listing_name("on"), "reward: %2d", "reward: %3d")
    result = run_comparison(
        ruby_copy, "on", "--seed=1", "--episodes=1000000000", "--report-every=2"
    )
    heading, ruby, port = result.stdout.splitlines()
    assert result.returncode == 1
    assert heading == "different at line 9, コース1, report 2, start 7,35,0,0"
    assert ruby[10:] == port[10:].replace("reward:", "reward: ")
    assert sorted(os.listdir(ruby_copy)) == sorted(LISTINGS)


def test_position_statement_is_not_inserted_twice(ruby_copy):
    on_policy_source = (ruby_copy / get_listing_name("on")).read_text(encoding="utf-8")
    statement = re.search(r"puts sprintf.*\n.*", on_policy_source)[0]
    edit_file(
        ruby_copy / get_listing_name("off"),
        "rewards.push reward",
        f"rewards.push reward\n{statement}",
    )
    assert run_comparison(ruby_copy, "off", *QUICK_ARGS).returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_top_level_ruby_definitions_do_not_replace_the_drivers(ruby_copy, method):
    names = set(re.findall(r"(?m)^ *def (\w+)", DRIVER.read_text(encoding="utf-8")))
    assert "print_report" in names
    lines = [f"def {name}(course, method); end" for name in sorted(names - {"initialize"})]
    lines += ["class BoundsCheck; end", "module CycleDetector; end", "if __FILE__"]
    edit_file(ruby_copy / get_listing_name(method), "if __FILE__", "\n".join(lines))
    result = run_comparison(ruby_copy, method, *QUICK_ARGS, "--epsilon=0.5")
    assert result.stdout.startswith("equal"), result.stderr


TRAINING_ARGS = ["--seed=1", "--course=2", "--episodes=20"]
# Where each program's own file sets the epsilon: (old, new) in the Ruby, and in the port.
EPSILON_EDITS = {
    "on": (("policy, 0.4)", "policy, 1.0 / 2) # was (0.4)"), ("EPSILON = 0.4", "EPSILON = 0.5")),
    "off": (("@epsilon = 0.1", "@epsilon = 0.5"), ("EPSILON = 0.1", "EPSILON = 0.5")),
}


def replace_in_file(path, old, new, count=-1):
    data = path.read_bytes()
    assert old.encode() in data, f"{path.name} has no occurrence of {old!r}"
    path.write_bytes(data.replace(old.encode(), new.encode(), count))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("in_ruby", "in_port"), [(True, False), (False, True), (True, True)])
def test_each_program_uses_its_own_epsilon_unless_one_is_given(
    ruby_copy, project_copy, method, in_ruby, in_port
):
    if in_ruby:
        replace_in_file(ruby_copy / get_listing_name(method), *EPSILON_EDITS[method][0])
    if in_port:
        edit_file(project_copy / f"{method}_policy_mc.py", *EPSILON_EDITS[method][1])
    args = ruby_copy, method, *TRAINING_ARGS
    assert run_comparison(*args, cwd=project_copy).returncode == (in_ruby != in_port)
    assert run_comparison(*args, "--epsilon=0.7", cwd=project_copy).returncode == 0


def test_corrected_off_policy_ruby_uses_its_main_block_epsilon(ruby_copy, project_copy):
    edit_file(ruby_copy / get_listing_name("off"), "@epsilon = 0.1", "@epsilon = epsilon")
    edit_file(project_copy / "off_policy_mc.py", "EPSILON = 0.1", "EPSILON = 0.4")
    assert run_comparison(ruby_copy, "off", *TRAINING_ARGS, cwd=project_copy).returncode == 0


@pytest.mark.parametrize(("epsilon", "status"), [("0.5", 1), ("a_variable", 2)])
def test_each_ruby_course_block_has_its_own_epsilon(ruby_copy, course_file, epsilon, status):
    replace_in_file(ruby_copy / get_listing_name("on"), "policy, 0.4)", f"policy, {epsilon})", 1)
    args = ruby_copy, "on", "--seed=1", "--episodes=20", "--course"
    assert [run_comparison(*args, name).returncode for name in (1, 2)] == [status, 0]
    result = run_comparison(*args, course_file)
    assert result.returncode == 2 and "add --epsilon" in result.stderr


def compare_after_edits(ruby_copy, project_copy, method, edits, *flags):
    for old, new in edits.items():
        replace_in_file(ruby_copy / get_listing_name(method), old, new)
    return run_comparison(ruby_copy, method, *TRAINING_ARGS, *flags, cwd=project_copy)


NEW_ARGUMENTS, EPSILON_ASSIGNMENT = "policy, 0.4)", "@epsilon = 0.1"
CONSTANT_EDIT = {"module Racetrack": "EPS = 0.4\nmodule Racetrack"}
DECAY_TEMPLATE = "starts.sample; @n = (@n || 0) + 1; @epsilon = {} + 1.0 / @n"


@pytest.mark.parametrize("text", ["EPS", "Rational(2, 5).to_f", "(ARGV[0] || 0.4).to_f", "0.4,\n"])
def test_ruby_epsilon_can_be_an_expression(ruby_copy, project_copy, text):
    edits = {**CONSTANT_EDIT, NEW_ARGUMENTS: f"policy, {text})"}
    assert compare_after_edits(ruby_copy, project_copy, "on", edits).returncode == 0


@pytest.mark.parametrize("flags", [[], ["--epsilon=0.5"]])
def test_ruby_epsilon_can_be_a_keyword_argument(ruby_copy, project_copy, flags):
    edits = {NEW_ARGUMENTS: "policy, epsilon: 0.4)", "epsilon=0.1)": "epsilon: 0.1)"}
    assert compare_after_edits(ruby_copy, project_copy, "on", edits, *flags).returncode == 0


@pytest.mark.parametrize("flags", [[], ["--epsilon=0.5"]])
@pytest.mark.parametrize(
    ("parameter", "argument"), [("gamma: 1", "gamma: 0.9"), ("gamma=1", "0.9")]
)
def test_other_ruby_arguments_are_forwarded(ruby_copy, project_copy, parameter, argument, flags):
    edits = {
        NEW_ARGUMENTS: f"policy, 0.4, {argument})",
        "epsilon=0.1)": f"epsilon=0.1, {parameter}); @gamma = gamma",
        "- i].inject(:+)": "- i].reverse.inject { |g, r| r + @gamma * g }",
    }
    assert compare_after_edits(ruby_copy, project_copy, "on", edits, *flags).returncode == 1
    edit_file(project_copy / "on_policy_mc.py", "reward + reward_sum", "reward + 0.9 * reward_sum")
    assert run_comparison(ruby_copy, "on", *TRAINING_ARGS, *flags, cwd=project_copy).returncode == 0


@pytest.mark.parametrize(
    ("method", "edits", "flags", "expected_message"),
    [
        ("on", {NEW_ARGUMENTS: "policy, 1)"}, [], "1.0"),
        ("on", {NEW_ARGUMENTS: "policy, 2 / 5)"}, [], "epsilon is 0: write a float"),
        ("on", {NEW_ARGUMENTS: "policy, 40.0)"}, [], "at most 1"),
        ("on", {NEW_ARGUMENTS: "policy, ARGV[0].to_f)"}, [], "no ARGV"),
        (
            "on",
            {NEW_ARGUMENTS: "policy, 0.4, gamma: gamma)"},
            ["--epsilon=0.5"],
            "write the same numbers",
        ),
        ("on", {NEW_ARGUMENTS: "policy, 0.4, gamma: 0.9)"}, [], "write the same arguments"),
        ("on", {NEW_ARGUMENTS: "policy, 0.4, &block)"}, [], "write the same numbers"),
        ("off", {EPSILON_ASSIGNMENT: "@epsilon = 1"}, [], "1.0"),
        (
            "off",
            {EPSILON_ASSIGNMENT: "@first = 0.1; @epsilon = @first"},
            ["--epsilon=0.5"],
            "= epsilon",
        ),
    ],
)
def test_invalid_ruby_epsilon_error_suggests_a_fix(
    ruby_copy, project_copy, method, edits, flags, expected_message
):
    result = compare_after_edits(ruby_copy, project_copy, method, edits, *flags)
    assert result.returncode == 2
    assert expected_message in result.stderr and ".rb:" not in result.stderr


@pytest.mark.parametrize(
    "edits",
    [
        {"@epsilon = epsilon": "@epsilon = epsilon.to_f"},
        {"@epsilon /": "@epsilon.to_f /"},
        {"starts.sample": "starts.sample; @epsilon *= 1.0"},
    ],
)
def test_integer_epsilon_is_accepted_without_integer_division(ruby_copy, project_copy, edits):
    edit_file(project_copy / "on_policy_mc.py", "EPSILON = 0.4", "EPSILON = 1")
    edits = {NEW_ARGUMENTS: "policy, 1)", **edits}
    assert compare_after_edits(ruby_copy, project_copy, "on", edits).returncode == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("min_epsilon", [0.1, 0.3])
def test_epsilon_decay_can_start_slightly_above_1(
    ruby_copy, project_copy, course_file, method, min_epsilon
):
    course_file.write_text("S\nG\n")
    replace_in_file(
        ruby_copy / get_listing_name(method), "starts.sample", DECAY_TEMPLATE.format(min_epsilon)
    )
    args = ruby_copy, method, "--seed=1", "--course", course_file
    args += "--episodes=20", "--report-every=1"
    assert run_comparison(*args, cwd=project_copy).returncode == 1
    decay = f"self.n = getattr(self, 'n', 0) + 1; self._epsilon = {min_epsilon} + 1.0 / self.n"
    edit_file(project_copy / f"{method}_policy_mc.py", "sample(starts)", f"sample(starts); {decay}")
    assert run_comparison(*args, cwd=project_copy).returncode == 0


@pytest.mark.parametrize("flags", [[], ["--epsilon=0.5"]])
def test_epsilon_decay_that_would_hang_is_rejected(ruby_copy, course_file, flags):
    course_file.write_text("GS")  # an episode ends on this course, so the test cannot hang
    replace_in_file(ruby_copy / get_listing_name("on"), "starts.sample", DECAY_TEMPLATE.format(0.4))
    result = run_comparison(
        ruby_copy, "on", "--seed=1", "--episodes=1", "--course", course_file, *flags
    )
    assert result.returncode == 2 and "epsilon is 1.4:" in result.stderr
    assert re.findall(r"\w[^.]*--epsilon", result.stderr) == [
        "If it does not decay, you can add --epsilon"
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "tab_pattern", [r"(?m)^ +", r" (?=[=/] )|(?<= =) "], ids=["indent", "align"]
)
def test_tabs_are_parsed_as_spaces(ruby_copy, course_file, method, tab_pattern):
    for path in ruby_copy.iterdir():
        path.write_bytes(re.sub(tab_pattern.encode(), b"\t", path.read_bytes()))
    assert run_comparison(ruby_copy, method, *QUICK_ARGS).returncode == 0
    assert run_comparison(ruby_copy, method, *QUICK_ARGS, "--epsilon=0.5").returncode == 0

    course_file.write_text("SG")  # with seed 9, the initial policy reaches this goal
    replace_in_file(
        ruby_copy / get_listing_name(method), "starts.sample", "starts.sample; @epsilon = 1"
    )
    result = run_comparison(ruby_copy, method, "--seed=9", "--episodes=1", "--course", course_file)
    assert result.returncode == 2 and "epsilon is 1:" in result.stderr


@pytest.mark.parametrize(
    "expression", ["1.0 / 4", "EPS # a constant", "1e-1; @n = 0", "(@first = epsilon)"]
)
def test_epsilon_option_overrides_the_ruby_epsilon(ruby_copy, project_copy, expression):
    edits = {
        **CONSTANT_EDIT,
        EPSILON_ASSIGNMENT: f"@epsilon = {expression}",
        NEW_ARGUMENTS: "policy, ARGV[0].to_f)",
    }
    result = compare_after_edits(ruby_copy, project_copy, "off", edits, "--epsilon=0.5")
    assert result.returncode == 0


@pytest.mark.parametrize("method", METHODS)
def test_cycle_detection_copies_a_course_with_a_hash_block(ruby_copy, project_copy, method):
    # Each crash in a state costs more than the last, which exposes any side effect of a replay.
    tables = "@visits = Hash.new { |hash, key| hash[key] = [0] }; @cost = ->(n) { -4 - n }"
    edit_file(ruby_copy / "course.rb", "@starts.freeze", f"@starts.freeze; {tables}")
    edit_file(ruby_copy / "course.rb", "reward = -5", "reward = @cost.(@visits[state][0] += 1)")
    port = project_copy / "course.py"
    edit_file(
        port, "tuple(starts)", "tuple(starts); self.visits = __import__('collections').Counter()"
    )
    edit_file(port, "reward = -5", "self.visits[state] += 1; reward = -4 - self.visits[state]")
    assert run_comparison(ruby_copy, method, *QUICK_ARGS, cwd=project_copy).returncode == 0


def test_ruby_error_is_printed(ruby_copy):
    edit_file(ruby_copy / "course.rb", "reward = -5", "reward = penalty")
    result = run_comparison(ruby_copy, "off", *QUICK_ARGS)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(r"course\.rb:\d+:.*undefined local variable or method .penalty", result.stderr)


def test_port_failure_does_not_wait_for_ruby(ruby_copy, project_copy):
    edit_file(ruby_copy / "course.rb", "reward = -5", "sleep")
    edit_file(project_copy / "course.py", "reward = -5", "reward = penalty")
    result = run_comparison(ruby_copy, "on", *QUICK_ARGS, cwd=project_copy)
    assert result.returncode == 2 and "name 'penalty' is not defined" in result.stderr


@pytest.mark.parametrize("invalid_source", ["class Course", "clas.s\nclass Course:"])
def test_port_import_error_exits_2(project_copy, invalid_source):
    edit_file(project_copy / "course.py", "class Course:", invalid_source)
    result = run_comparison("post.txt", "on", cwd=project_copy)
    assert result.returncode == 2 and "course.py" in result.stderr


def test_io_error_in_the_comparison_process_prints_a_traceback(monkeypatch, capsys):
    def raise_timeout(source):
        raise TimeoutError("timed out")

    monkeypatch.setattr("tests.comparison.locate_listings", raise_timeout)
    with pytest.raises(SystemExit, match="^2$"):
        compare.main(["post.txt", "on"])
    assert capsys.readouterr().err.endswith("TimeoutError: timed out\n") and not sys.stdout.closed


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_exits_2(ruby_directory):
    command = [sys.executable, "-m", "tests.compare", ruby_directory, "on", *QUICK_ARGS]
    with open("/dev/full", "wb") as full_device:
        result = subprocess.run(command, cwd=ROOT, stdout=full_device, stderr=subprocess.PIPE)
    assert result.returncode == 2 and b"cannot write the output" in result.stderr


@requires_posix
def test_ruby_progress_is_shown_on_a_terminal(ruby_directory):
    raw_output, screen = run_in_terminal(
        "-m", "tests.compare", ruby_directory, "on", *QUICK_ARGS, "--episodes=200"
    )
    assert re.search(r"Ruby, コース2: [1-9]\d* of 200 episodes", raw_output)
    assert re.fullmatch(r"equal: \S+ lines compared\n", screen)
