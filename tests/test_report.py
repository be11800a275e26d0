"""Reports under changed rules: memory use, output filtering, and the optimum cache."""

import gc
import io
import random
import sys
import tracemalloc
import weakref
from dataclasses import dataclass, field

import pytest

import off_policy_mc
import on_policy_mc
from course import Course
from experiment.episode import Episode
from experiment.optimum import find_optimal_routes
from experiment.options import read_options
from experiment.report import PrefixFilter, Report
from policy import Policy
from racetrack import rand
from tests.courses import create_course_with_rule
from tests.helpers import METHODS
from value import Value

REPEATED_STATES = ["0,0,0,0"] + ["0,0,0,1"] * 10_001


def create_report(course, *flags):
    report = Report(read_options("on-policy", 0.4, ["--seed=0", "--episodes=1", *flags]))
    report.begin_course("name", course)
    return report


@pytest.mark.parametrize("flag", ["--summary", "--totals-only"])
def test_filtered_lines_and_truncated_episodes_are_not_retained(flag):
    report = create_report(Course("S.G"), flag)
    tracemalloc.start()
    try:
        with report.filter_traces():
            for _ in range(30):
                report.add_episode(
                    Episode(REPEATED_STATES[:], ["0,0"] * 10_001, [-5] * 10_001, False)
                )
                for _ in range(500):
                    print("position: (".ljust(70))
            allocated_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert allocated_bytes < 300_000  # the lines are 1 MB, and the episodes 7 MB


def test_totals_only_keeps_lines_printed_by_a_rule(capsys):
    with create_report(Course("SG"), "--totals-only").filter_traces():
        print("position: ( 0,  0)", "and more")
        print("crash at", "position: (1)\nposition: (2)\n")
        print("unfinished", end="")
    assert capsys.readouterr().out == "crash at position: (1)\n\nunfinished"


def test_totals_only_flushes_a_prompt_and_filters_the_next_line(monkeypatch):
    screen = io.BytesIO()

    class FakeStdin(io.StringIO):
        def readline(self):
            return f"I see {screen.getvalue().decode()}\n"

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen))
    monkeypatch.setattr(sys, "stdin", FakeStdin())
    with create_report(Course("SG"), "--totals-only").filter_traces():
        assert input("next? ") == "I see next? "
        print("position: ( 0,  0)")
    assert screen.getvalue() == b"next? "


class FlushCounter(io.StringIO):
    """A Jupyter kernel sends a message for each flush, and the server drops too many."""

    count = 0

    def flush(self):
        self.count += 1


@pytest.mark.parametrize("flags", [[], ["--totals-only"], ["--summary"]])
@pytest.mark.parametrize("main", [on_policy_mc.main, off_policy_mc.main], ids=METHODS)
def test_flush_count_is_independent_of_report_length(monkeypatch, course_file, main, flags):
    def count_flushes(start_count):
        course_file.write_text("S.G\n" * start_count)
        monkeypatch.setattr(sys, "stdout", FlushCounter())
        main(["--seed=1", "--course", course_file, "--episodes=30", "--report-every=10", *flags])
        return sys.stdout.count

    assert 3 <= count_flushes(1) == count_flushes(20)


@pytest.mark.parametrize(
    ("prefix", "text", "count"),
    [("a", "b", 1), ("a", "b\n", 1), ("a", "a", 0), ("", "b", 0), ("", "b\n", 0)],
)
def test_flush_is_forwarded_unless_the_line_is_filtered(monkeypatch, prefix, text, count):
    monkeypatch.setattr(sys, "stdout", FlushCounter())
    with PrefixFilter(prefix) as stream:  # closed at the end, as by the finaliser
        print(text, end="", file=stream, flush=True)
    assert sys.stdout.count == count


def test_flush_without_stdout_does_not_raise(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stdin", io.StringIO("yes\n"))
    with create_report(Course("SG"), "--totals-only").filter_traces():
        print("next? ", end="", flush=True)
        assert input() == "yes"


def test_truncated_episode_is_not_a_cycle_and_its_drawing_is_shortened(capsys):
    course = Course("S.G")
    report = create_report(course, "--summary", "--draw")
    report.add_episode(Episode(REPEATED_STATES, [], [], False))
    report.print_results(course, 1)
    text = capsys.readouterr().out
    assert " 0  (1 gave up)\n" in text and "learned: gave up; the first 35 steps " in text
    assert text.rstrip().endswith("z*(0,0)") and text.count("*(") == 35


def test_caches_do_not_retain_attributes_of_an_isolated_copy():
    class Log:
        def __init__(self):
            logs.add(self)

        def __deepcopy__(self, memo):
            return Log()

    logs = weakref.WeakSet()
    course = Course("S.G")
    course.log = Log()
    find_optimal_routes(course)
    gc.collect()
    assert list(logs) == [course.log]


@dataclass(unsafe_hash=True)
class CourseEqualToCopy(Course):
    text: str

    def __post_init__(self):
        Course.__init__(self, self.text)


@dataclass(unsafe_hash=True)
class CourseWithSameHashAsCopy(CourseEqualToCopy):
    generator: random.Random = field(default_factory=random.Random, hash=False)


class CourseWithInheritedEquality(CourseWithSameHashAsCopy):
    pass


class CourseCopiedByIdentity(Course):
    def __deepcopy__(self, memo):
        return self


@pytest.mark.parametrize(
    "course_class",
    [
        CourseEqualToCopy,
        CourseWithSameHashAsCopy,
        CourseWithInheritedEquality,
        CourseCopiedByIdentity,
    ],
)
def test_course_is_usable_after_isolation(course_class):
    course = course_class("S.G")
    assert find_optimal_routes(course)[0].total == -2
    assert course.step("0,0,0,0", "1,0") == ("1,0,1,0", -1)
    policy = Policy(course)
    policy.set("0,0,0,0", "0,1")  # crashes downwards at every step
    policy.set("0,0,0,1", "0,0")
    episode = METHODS["on"](course, Value(), policy).simulate("0,0,0,0", False)
    assert episode.states == REPEATED_STATES[:3]


def get_reported_optimum(report, course, capsys, total=-100):
    report.add_episode(Episode(["0,0,0,0"], [], [total], True))
    report.print_results(course, 1)
    return capsys.readouterr().out.splitlines()[-1].split()[2]


# On "S.....G" the optimal steps are 1, 2 and 3 cells. name: (method_name, rule, optimum)
CLASS_CHANGES = {
    "double cost": ("step", lambda c, s, a: (Course.step(c, s, a)[0], -2), "-6.00"),
    "no acceleration": (
        "step",
        lambda c, s, a: Course.step(c, s, a if s[0] == "0" else "0,0"),
        "-6.00",
    ),
    "fewer actions": ("get_valid_actions", lambda c, s: ["1,0" if s[0] == "0" else "0,0"], "-6.00"),
    "nearer goal": ("is_goal", lambda c, s: s[0] in "36", "-2.00"),
}


@pytest.mark.parametrize("name", CLASS_CHANGES)
def test_optimum_is_recomputed_after_a_class_changes(name, capsys):
    class PatchedCourse(Course):
        pass

    method_name, rule, expected = CLASS_CHANGES[name]
    course = PatchedCourse("S.....G")
    report = create_report(course, "--summary")
    assert get_reported_optimum(report, course, capsys) == "-3.00"
    setattr(PatchedCourse, method_name, rule)
    assert get_reported_optimum(report, course, capsys) == expected


def test_optimum_is_recomputed_after_an_attribute_changes(capsys):
    course = create_course_with_rule(
        "S.....G", lambda c, s, a, n, r: (n, c.bonus_rewards.get(n, r))
    )
    course.bonus_rewards = {}
    report = create_report(course, "--summary")
    assert get_reported_optimum(report, course, capsys) == "-3.00"
    course.bonus_rewards["6,0,2,0"] = 10  # 1 + 1 + 2 + 2 cells take four steps
    assert get_reported_optimum(report, course, capsys) == "7.00"


def test_optimum_is_recomputed_if_a_learned_total_exceeds_it(capsys):
    bonus_rewards = {}
    course = create_course_with_rule("S.....G", lambda c, s, a, n, r: (n, bonus_rewards.get(n, r)))
    report = create_report(course, "--summary")
    bonus_rewards["6,0,2,0"] = 10  # not on the cached route: 1 + 1 + 2 + 2 cells, in four steps
    assert get_reported_optimum(report, course, capsys, total=6) == "7.00"


def test_optimum_is_discarded_after_noise_is_enabled(capsys):
    course = create_course_with_rule(
        "S.....G", lambda c, s, a, n, r: (s if c.noisy and rand() < 0.1 else n, r)
    )
    course.noisy = False
    report = create_report(course, "--summary")
    assert get_reported_optimum(report, course, capsys) == "-3.00"
    course.noisy = True
    assert get_reported_optimum(report, course, capsys) == "-"


def test_failed_search_is_retried_at_the_first_report(capsys):
    crash_rewards = [1]  # a positive crash reward makes the total unbounded
    course = create_course_with_rule(
        "S.....G", lambda c, s, a, n, r: (n, crash_rewards[0] if r == -5 else r)
    )
    report = create_report(course, "--summary")
    crash_rewards[0] = -5
    assert get_reported_optimum(report, course, capsys) == "-3.00"


def test_unchanged_course_is_searched_once(capsys, monkeypatch):
    course = Course("S.....G")
    report = create_report(course, "--summary")
    monkeypatch.setattr("experiment.optimum.find_optimal_routes", lambda course: [])
    assert get_reported_optimum(report, course, capsys) == "-3.00"
