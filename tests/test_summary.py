import re

import pytest

from experiment.episode import Episode, create_evaluation_result
from experiment.summary import format_row
from tests.helpers import METHODS, get_script_stdout
from tests.record import SHORT_ARGS, read_short_trace


def create_episodes(*totals):
    """A total of None gives a cycle whose partial total equals the optimal total, -4."""
    return [Episode([], [], [total or -4], total is not None) for total in totals]


def get_row_columns(episodes, optimal_routes):
    results = [create_evaluation_result(episode) for episode in episodes]
    return format_row(7, results, optimal_routes).split()


@pytest.mark.parametrize(
    ("learned_totals", "expected"),
    [
        ((-4, -16), "7 -10.00 -5.00 5.00 1/2 0 |########## |"),
        ((-4, -6), "7 -5.00 -5.00 0.00 2/2 0 |####################|"),
        ((-4, -6.2), "7 -5.10 -5.00 0.10 1/2 0 |################### |"),  # 19.6 is not full
        ((None, -8), "7 -8.00 -5.00 - 0/2 1"),
        ((None, None), "7 - -5.00 - 0/2 2"),
    ],
)
def test_row_matches_manually_computed_values(learned_totals, expected):
    assert (
        get_row_columns(create_episodes(*learned_totals), create_episodes(-4, -6))
        == expected.split()
    )


@pytest.mark.parametrize(
    ("learned_rewards", "optimal_rewards", "expected"),
    [
        ([-4], None, "7 -4.00 - - - 0"),
        ([-0.1, -0.2, -0.3], [-0.3, -0.2, -0.1], "7 -0.60 -0.60 0.00 1/1 0 |####################|"),
        ([0], [0], "7 0.00 0.00 0.00 1/1 0"),
        ([-2, 5], [5], "7 3.00 5.00 2.00 0/1 0"),
        ([-0.01, -0.05], [-0.01, -0.01], "7 -0.06 -0.02 0.04 0/1 0 |###### |"),
        ([0.1, 0.2, -0.3], [0], "7 0.00 0.00 0.00 1/1 0"),  # the sum has a rounding error
        ([-9, 1e10], [1e10], "7 9999999991.00 10000000000.00 9.00 0/1 0"),
    ],
)
def test_row_under_changed_rewards(learned_rewards, optimal_rewards, expected):
    routes = [Episode([], [], optimal_rewards, True)] if optimal_rewards else []
    assert get_row_columns([Episode([], [], learned_rewards, True)], routes) == expected.split()


def test_zero_optimum_with_a_rounding_error_has_no_sign_and_no_bar():
    route = Episode([], [], [-0.1, -0.2, 0.3], True)
    assert route.total < 0
    assert get_row_columns([route], [route]) == "7 0.00 0.00 0.00 1/1 0".split()


@pytest.mark.parametrize("order", [1, -1], ids=["optimum rounds higher", "optimum rounds lower"])
def test_rounding_error_in_a_large_total_is_not_a_gap(order):
    routes = [Episode([], [], rewards, True) for rewards in ([0.1, 1e8 + 0.1], [0.0, 1e8 + 0.2])]
    learned, optimal = routes[::order]
    assert abs(learned.total - optimal.total) > 1e-8
    expected = "7 100000000.20 100000000.20 0.00 1/1 0"
    assert get_row_columns([learned], [optimal]) == expected.split()


def test_truncated_episode_is_not_counted_as_a_cycle():
    truncated_episode = Episode(["0,0,1,0"] * 10_001, [], [-4], False)
    columns = get_row_columns([truncated_episode, *create_episodes(-8)], create_episodes(-4, -6))
    assert columns == "7 -8.00 -5.00 - 0/2 0 (1 gave up)".split()


@pytest.mark.parametrize("method", METHODS)
def test_rows_match_the_recorded_traces(method):
    expected = []
    for report in read_short_trace(method).split("\n[")[1:]:
        totals = [int(n) for n in re.findall(r"total rewards: (.*)", report)]
        mean = f"{sum(totals) / len(totals):.2f}" if totals else "-"
        expected.append((report.split("]")[0], mean, str(report.count("no goal"))))
    rows = [
        line.split()
        for line in get_script_stdout(method, *SHORT_ARGS, "--summary").splitlines()[3:]
    ]
    assert [(columns[0], columns[1], columns[5]) for columns in rows] == expected


def test_two_courses_of_ten_reports_fit_24_lines():
    text = get_script_stdout(
        "off", "--seed", 0, "--episodes", 100, "--report-every", 10, "--summary"
    )
    assert len(text.splitlines()) == 24


def test_header_is_repeated_after_a_drawing(course_file):
    args = "--seed=0", "--course", course_file, "--course", course_file, "--episodes=10"
    text = get_script_stdout("off", *args, "--summary", "--draw")
    assert re.findall("optimum / mean|Legend", text) == ["optimum / mean", "Legend"] * 2


@pytest.mark.parametrize("flag", ["--summary", "--draw"])
def test_first_line_has_the_settings_that_reproduce_the_run(course_file, flag):
    args = ["--course", course_file, "--episodes", 30, "--report-every", 3, flag]
    text = get_script_stdout("off", "--epsilon", 0.123456789, *args)
    seed = re.match(r"off-policy, epsilon 0.123456789, seed (\d+)\n", text)[1]
    assert get_script_stdout("off", "--epsilon", 0.123456789, "--seed", seed, *args) == text
