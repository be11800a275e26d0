import re

import pytest

from course import Course
from experiment.drawing import draw_routes
from experiment.episode import Episode, create_evaluation_result
from tests.helpers import get_script_stdout
from tests.record import SHORT_ARGS, read_short_trace

OPTIMAL_ROUTE = Episode(["1,1,0,0", "2,1,1,0", "4,1,2,0"], ["1,0", "1,0"], [-1, -1], True)


def draw_episode(episode, text="o\noS..G\noo."):
    results = [create_evaluation_result(episode)]
    lines = list(draw_routes("title", Course(text), results, [OPTIMAL_ROUTE]))
    return lines[lines.index("<start: 1,1,0,0>") + 1 : -1]


def test_route_with_a_crash_is_drawn_beside_the_optimal_route():
    states = ["1,1,0,0", "2,2,1,1", "2,2,1,0", "3,1,1,-1", "4,1,1,0"]
    assert draw_episode(
        Episode(states, ["1,1", "0,-1", "0,-1", "0,1"], [-1, -5, -1, -1], True)
    ) == [
        "learned: total -8                       best: total -2",
        "  1                                       1",
        "1 0.34                                  1 01.2",
        "2  *                                    2  .",
        "0(1,1) 1(2,2) 2*(2,2) 3(3,1) 4(4,1)     0(1,1) 1(2,1) 2(4,1)",
    ]


@pytest.mark.parametrize(
    ("rewards", "expected"), [([-0.01, -0.05], "-0.06"), ([-0.1, -0.2, 0.3], "0.0")]
)
def test_total_has_no_rounding_error(rewards, expected):
    episode = OPTIMAL_ROUTE._replace(rewards=rewards)
    assert str(episode.total) != expected
    assert draw_episode(episode)[0].split()[:3] == ["learned:", "total", expected]


def test_revisited_cell_keeps_its_first_label():
    # The route revisits the start and the cell of step 1 before it reaches the goal.
    states = ["1,1,0,0", "2,1,1,0", "2,2,0,1", "1,2,-1,0", "1,1,0,-1", "2,1,1,0", "4,1,2,0"]
    actions = ["1,0", "-1,1", "-1,-1", "1,-1", "1,1", "1,0"]
    lines = draw_episode(Episode(states, actions, [-1] * 6, True), "o\noS..G\no..")
    assert [line[:40].rstrip() for line in lines[2:4]] == ["1 01.6", "2 32"]


def test_labels_restart_after_step_35():
    states = ["1,1,0,0"] + [f"{x},1,1,0" for x in range(2, 39)]  # 37 steps of one cell
    episode = Episode(states, ["1,0"] + ["0,0"] * 36, [-1] * 37, True)
    lines = draw_episode(episode, "o\noS" + "." * 36 + "G")
    assert lines[2] == "1 0123456789abcdefghijklmnopqrstuvwxyz12"
    assert "z(36,1) 1(37,1) 2(38,1)" in " ".join(lines)


def test_cycle_has_no_total():
    episode = Episode(["1,1,0,0", "1,1,0,1", "1,1,0,1"], ["0,1", "0,0"], [-5, -5], False)
    assert draw_episode(episode)[0].startswith("learned: no goal, loops at 1,1,0,1 ")


def test_legend_explains_the_same_cell_marker():
    assert "* the car stayed on this cell" in "".join(draw_routes("title", Course("SG"), [], []))


def test_panels_are_stacked_for_a_wide_course():
    lines = draw_episode(OPTIMAL_ROUTE, "o\noS..G" + "." * 50)
    assert (lines[0], lines[5]) == ("learned: total -2", "best: total -2")
    assert lines[2] == lines[7] == "1 01.2" + "." * 50


@pytest.mark.parametrize("flag", ["--summary", "--totals-only"])
def test_both_courses_are_drawn_once_within_80_columns(flag):
    text = get_script_stdout(
        "off", "--seed", 0, "--episodes", 200, "--report-every", 100, "--draw", flag
    )
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("Legend") == 2
    assert len(re.findall(r"^learned: .*best: total", text, re.M)) == 6 + 23


def test_drawing_shows_the_last_report_and_consumes_no_random_number():
    args = [*SHORT_ARGS, "--course=2"]
    plain_stdout, drawn_stdout = (
        get_script_stdout("off", *args),
        get_script_stdout("off", *args, "--draw"),
    )
    assert drawn_stdout.startswith("off-policy, epsilon 0.1, seed 2\n" + read_short_trace("off"))
    second_course = plain_stdout[len(read_short_trace("off")) :]
    assert "コース2" in second_course and second_course in drawn_stdout
    totals = re.findall(r"total rewards: (-\d+)", read_short_trace("off").split("\n[")[-1])
    assert (
        totals and re.findall(r"learned: total (-\d+)", drawn_stdout.split("コース2")[0]) == totals
    )
