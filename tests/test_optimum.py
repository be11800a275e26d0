import random
from itertools import count
from math import inf

import pytest

from course import CELL_NAMES, Course
from experiment.isolation import AnalysisError
from experiment.optimum import find_optimal_routes
from racetrack import COURSE1, COURSE2, rand, sample, srand
from tests.courses import create_course_with_rule, enumerate_transitions, generate_valid_map
from tests.record import FIRST_RAND

BEND_MAP = "o......G\n.......G\n..oooooo\nS.oooooo"  # the README's bend.txt
SHORTCUT_MAP = "S..o..o.G"  # 6 steps with no crash, or 4: a crash, then speeds of 2, 3 and 3


def compute_optimal_totals(text):
    return [route.total for route in find_optimal_routes(Course(text))]


# The means on the post's maps are from value iteration on the Ruby's Course, in test_ruby.py.
def test_optimal_totals_on_built_in_courses():
    assert compute_optimal_totals(COURSE1) == [-9, -9, -9, -9, -10, -10]
    assert sum(compute_optimal_totals(COURSE2)) / 23 == pytest.approx(-8.26, abs=0.005)


def test_search_uses_a_rule_set_on_the_instance():
    course = Course(COURSE2)
    get_original_actions = course.get_valid_actions
    course.get_valid_actions = lambda state: [a for a in get_original_actions(state) if a != "1,-1"]
    routes = find_optimal_routes(course)
    assert sum(route.total for route in routes) / 23 == pytest.approx(-9.65, abs=0.005)


def test_optimal_totals_on_small_courses():
    assert compute_optimal_totals("S.....G") == [-3]
    assert compute_optimal_totals("SoooG") == [-16]  # three crashes to accelerate, then the jump


def run_value_iteration(course):
    transitions = list(enumerate_transitions(course))[::-1]
    values = {next_state: 0 for _, _, next_state, _ in transitions if course.is_goal(next_state)}
    changed = True
    while changed:
        changed = False
        for state, _, next_state, reward in transitions:
            if reward + values.get(next_state, -inf) > values.get(state, -inf):
                values[state], changed = reward + values[next_state], True
    return [values[start] for start in course.starts]


def compute_x_displacement(course, state, next_state):
    return course.to_position(next_state)[0] - course.to_position(state)[0]


DETERMINISTIC_RULES = {
    "unchanged": lambda c, s, a, n, r: (n, r),
    "zero step cost": lambda c, s, a, n, r: (n, r + 1),
    "low crash cost": lambda c, s, a, n, r: (n, -0.25 if r == -5 else r),
    "rewards near 1e-12": lambda c, s, a, n, r: (n, r * 2**-40),  # below TOTAL_PRECISION, but exact
    "goal reward": lambda c, s, a, n, r: (n, 100 if c.is_goal(n) else r),
    "acceleration cost": lambda c, s, a, n, r: (n, r - 3 * (a != "0,0")),
    "reward for x displacement": lambda c, s, a, n, r: (n, r + 2 * compute_x_displacement(c, s, n)),
}


@pytest.mark.parametrize("rule", DETERMINISTIC_RULES)
@pytest.mark.parametrize("seed", range(8))
def test_routes_are_valid_and_match_value_iteration(seed, rule):
    rng = random.Random(seed)
    text = generate_valid_map(rng, rng.randint(4, 9), rng.uniform(0.05, 0.6), start_count=3)
    course = create_course_with_rule(text, DETERMINISTIC_RULES[rule])
    routes = find_optimal_routes(course)
    assert [route.total for route in routes] == run_value_iteration(course)
    for start, route in zip(course.starts, routes):
        assert route.states[0] == start and course.is_goal(route.states[-1])
        for (state, action, reward), next_state in zip(route.steps, route.states[1:]):
            assert action in course.get_valid_actions(state)
            assert course.step(state, action) == (next_state, reward)


def create_progress_course(text, goal_reward=0):
    """A course whose reward is 0.1 * vx, so that each cycle without a crash totals 0."""

    def reward_progress(c, s, a, n, r):
        return n, r if r == -5 else 0.1 * c.to_speed(n)[0] + goal_reward * c.is_goal(n)

    return create_course_with_rule(text, reward_progress)


# A total is 0.1 * (the goal's x - the start's x): 20 - 9.5 and 35 - 15, on average.
@pytest.mark.parametrize(("text", "expected"), [(COURSE1, 1.05), (COURSE2, 2)], ids=[1, 2])
def test_rounding_error_in_a_zero_total_cycle_is_not_unbounded(text, expected):
    totals = [route.total for route in find_optimal_routes(create_progress_course(text))]
    assert sum(totals) / len(totals) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_fractional_rewards_match_value_iteration_in_integers(seed):
    rng = random.Random(seed)
    text = generate_valid_map(rng, rng.randint(6, 9), rng.uniform(0.3, 0.8), start_count=3)
    # Rewards times 10,000, minus 1 for each step: the highest total, and then the fewest steps.
    integer_course = create_course_with_rule(
        text, lambda c, s, a, n, r: (n, 1000 * (-50 if r == -5 else c.to_speed(n)[0]) - 1)
    )
    routes = find_optimal_routes(create_progress_course(text))
    scores = [route.total * 10_000 - len(route.steps) for route in routes]
    assert scores == pytest.approx(run_value_iteration(integer_course), abs=1e-6)


def test_zero_total_cycle_with_a_large_goal_reward_is_not_unbounded():
    (route,) = find_optimal_routes(create_progress_course(BEND_MAP, goal_reward=1e8))
    assert route.total == pytest.approx(1e8 + 0.1 * 7, abs=1e-6)  # the goals are at x = 7


def create_course_with_rewards(text, step_reward, crash_reward, goal_reward):
    rewards = {-1: step_reward, -5: crash_reward}
    return create_course_with_rule(
        text, lambda c, s, a, n, r: (n, goal_reward if c.is_goal(n) else rewards[r])
    )


def test_goal_only_reward_gives_a_shortest_route():
    (route,) = find_optimal_routes(create_course_with_rewards(BEND_MAP, 0, 0, 1))
    assert route.rewards == [0, 0, 0, 1]  # 3 steps cover at most 1 + 2 + 3 of the 7 columns


@pytest.mark.parametrize(
    ("step", "crash", "goal"),
    [(-1, -3, -1), (-0.1, -0.3, -0.1), (-0.1, -0.3, 1)],
    ids=["integers", "negative fractions", "goal reward"],
)
def test_tie_gives_the_route_with_fewer_steps(step, crash, goal):
    # A crash costs three steps. With these fractions, rounding favours the longer route.
    (route,) = find_optimal_routes(create_course_with_rewards(SHORTCUT_MAP, step, crash, goal))
    assert route.rewards == [crash, step, step, goal]


@pytest.mark.parametrize(
    ("step", "crash", "goal"),
    [(-1e-11, -5e-11, 1e-9), (-0.001, -0.005, 1e8), (-1, -5, 1e12)],
    ids=["tiny rewards", "large goal reward", "goal reward at the changelog's limit"],
)
def test_small_gain_gives_the_route_with_more_steps(step, crash, goal):
    (route,) = find_optimal_routes(create_course_with_rewards(SHORTCUT_MAP, step, crash, goal))
    assert route.rewards == [step] * 5 + [goal]


@pytest.mark.parametrize("crash_reward", [-1e12, -inf])
def test_large_crash_penalty_does_not_hide_a_small_step_cost(crash_reward):
    # Every route of 3 steps has a crash, or lands on x = 3.
    def add_mud(c, s, a, n, r):
        return n, crash_reward if r == -5 else -0.003 if c.to_position(n)[0] == 3 else -0.001

    (route,) = find_optimal_routes(create_course_with_rule("S....G", add_mud))
    assert route.rewards == [-0.001] * 4


def test_infinite_reward_at_a_second_goal_is_found():
    course = create_course_with_rule(
        "GS..G", lambda c, s, a, n, r: (n, inf if c.to_position(n) == (4, 0) else r)
    )
    assert find_optimal_routes(course)[0].rewards == [-1, inf]


def test_cycle_with_a_small_positive_total_is_unbounded():
    course = create_course_with_rule(
        "S.....G", lambda c, s, a, n, r: (n, 1e-6 if s == n == "0,0,0,1" else r)
    )
    with pytest.raises(AnalysisError, match="unbounded"):
        find_optimal_routes(course)


def test_route_through_every_state_is_not_a_cycle():
    course = Course("S.G")
    course.get_valid_actions = lambda state: ["1,0" if state in course.starts else "0,0"]
    assert find_optimal_routes(course)[0].states == ["0,0,0,0", "1,0,1,0", "2,0,1,0"]


def test_search_uses_a_changed_max_speed(monkeypatch):
    monkeypatch.setattr("course.MAX_SPEED", 5)
    assert compute_optimal_totals("S" + "." * 14 + "G") == [-5]  # 1 + 2 + 3 + 4 + 5 cells
    monkeypatch.setattr("course.MAX_SPEED", 2)
    assert compute_optimal_totals("S" + "." * 14 + "G") == [-8]  # 1 + 7 * 2


def test_search_uses_a_deterministic_restart():
    course = create_course_with_rule(
        "S.oo...G", lambda c, s, a, n, r: (c.starts[0] if r == -5 else n, r)
    )
    with pytest.raises(AnalysisError, match="no goal can be reached from 0,0,0,0"):
        find_optimal_routes(course)  # the jump needs a speed of 3, which only crashes could give


OTHER_GENERATOR, CALL_COUNTER = random.Random(0), count()
UNSUPPORTED_RULES = [
    ("stochastic", lambda c, s, a, n, r: (s if rand() < 0.1 else n, r)),
    ("stochastic", lambda c, s, a, n, r: (s if rand() < 1e-12 else n, r)),
    ("stochastic", lambda c, s, a, n, r: (s if random.random() < 1e-12 else n, r)),
    ("stochastic", lambda c, s, a, n, r: (s if OTHER_GENERATOR.random() < 0.1 else n, r)),
    ("stochastic", lambda c, s, a, n, r: (sample(c.starts) if r == -5 else n, r)),
    ("more than its state", lambda c, s, a, n, r: (n, r - (next(CALL_COUNTER) % 7 == 0))),
    ("unbounded", lambda c, s, a, n, r: (n, 1 if r == -5 else r)),
    ("ZeroDivisionError", lambda c, s, a, n, r: (n, r / c.to_speed(n)[0])),
]


@pytest.mark.parametrize(("reason", "rule"), UNSUPPORTED_RULES)
def test_unsupported_rule_raises_and_restores_the_generator_state(reason, rule):
    srand(42)
    python_state = random.getstate()
    with pytest.raises(AnalysisError, match=reason):
        find_optimal_routes(create_course_with_rule("SS...G", rule))
    assert (rand(), random.getstate()) == (FIRST_RAND, python_state)


def require_checkpoint(course, state, action, next_state, reward):
    """A rule that is not Markov: a goal gives -20 unless the episode has landed on a "+"."""
    if state in course.starts:
        course.passed = False
    if course.to_course_info(next_state) == "+":
        course.passed = True
    return next_state, -20 if course.is_goal(next_state) and not course.passed else reward


@pytest.mark.parametrize("text", ["+.S..G", "S+.S..G"], ids=["only start", "second start"])
def test_checkpoint_flag_has_no_optimum(monkeypatch, text):
    # The flag leaks between the search's branches, which gives the last start's direct route a
    # total of -2. In an episode, that route totals -1 - 20.
    monkeypatch.setitem(CELL_NAMES, "+", "checkpoint")
    with pytest.raises(AnalysisError, match="depends on more than its state and action"):
        find_optimal_routes(create_course_with_rule(text, require_checkpoint))


def test_crash_counter_keeps_its_optimum():
    def count_crashes(course, state, action, next_state, reward):
        course.crash_count += reward == -5
        return next_state, reward

    course = create_course_with_rule("SoooG", count_crashes)
    course.crash_count = 0
    assert find_optimal_routes(course)[0].total == -16 and course.crash_count == 0


def test_step_can_return_a_list():
    course = create_course_with_rule("S.....G", lambda c, s, a, n, r: [n, r])
    assert find_optimal_routes(course)[0].total == -3


@pytest.mark.parametrize(("true_value", "false_value"), [(True, None), ("G", ""), (2, [])])
def test_is_goal_can_return_any_truth_value(true_value, false_value):
    class TruthValueCourse(Course):
        def is_goal(self, state):
            return true_value if super().is_goal(state) else false_value

    assert find_optimal_routes(TruthValueCourse("S.....G"))[0].total == -3


def test_map_change_during_the_search_raises():
    def add_wall(course, *transition):
        course.step_count += 1
        if course.step_count == 101:
            course._course_info = ("SS..oG",)
        return transition[2:]

    course = create_course_with_rule("SS...G", add_wall)
    course.step_count = 0
    with pytest.raises(AnalysisError, match="changes the map"):
        find_optimal_routes(course)


def test_unbounded_speed_reaches_the_state_limit(monkeypatch):
    course = Course("S.G")
    monkeypatch.setattr("course.MAX_SPEED", inf)
    with pytest.raises(AnalysisError, match="more than 3,000 states"):
        find_optimal_routes(course)


def test_search_does_not_modify_course_attributes():
    course = create_course_with_rule("S.G", lambda c, s, a, n, r: c.log.append(a) or (n, r))
    course.log = []
    assert find_optimal_routes(course)[0].total == -2 and course.log == []


def test_tie_between_routes_is_broken_by_state_order():
    # Three goals are one step away. The choice must not depend on set or hash order.
    (route,) = find_optimal_routes(Course("ooG\nGS\noG"))
    assert route.states == ["1,1,0,0", "0,1,-1,0"]
    (route,) = find_optimal_routes(Course("ooooooooGSG"))  # as strings, "10" precedes "8"
    assert route.states == ["9,0,0,0", "10,0,1,0"]


def test_course_that_cannot_be_copied_has_no_optimum(course_file):
    course = Course("S.G")
    expected_message = "^copying the course, .* raised .*cannot pickle"
    with open(course_file) as course.log_file, pytest.raises(AnalysisError, match=expected_message):
        find_optimal_routes(course)
