"""How an evaluation episode ends: at a goal, at a deterministic cycle, or by truncation."""

import random

import pytest

from course import Course
from policy import Policy
from racetrack import rand, sample, srand
from tests.courses import create_course_with_rule
from tests.helpers import METHODS
from value import Value

pytestmark = pytest.mark.parametrize("method", METHODS)

START = "0,0,0,0"
CYCLIC_POLICY = {START: "0,1", "0,0,0,1": "0,0"}  # crashes downwards at every step
OTHER_GENERATOR = random.Random(0)


def create_learner(method, course, actions):
    policy = Policy(course)
    for state, action in actions.items():
        policy.set(state, action)
    return METHODS[method](course, Value(), policy)


@pytest.mark.parametrize("draw_number", [rand, random.random, OTHER_GENERATOR.random])
def test_stochastic_cycle_does_not_stop_the_episode(method, draw_number):
    srand(0)
    course = create_course_with_rule(
        "SG", lambda c, s, a, n, r: (s if draw_number() < 0.8 else n, r)
    )
    learner = create_learner(method, course, {START: "1,0"})
    episodes = [learner.simulate(START, False) for _ in range(100)]
    assert all(episode.reached_goal and not episode.gave_up for episode in episodes)
    assert max(len(episode.steps) for episode in episodes) > 5


def test_cycle_detection_restores_the_generator_state(method):
    course = create_course_with_rule("SG", lambda c, s, a, n, r: (s if rand() < 0.9 else n, r))
    srand(42)  # Ruby's numbers: 0.37, 0.95, then 0.73, 0.60, 0.16, 0.16, 0.06, 0.87, ... 0.97
    learner = create_learner(method, course, {START: "1,0"})
    assert [len(learner.simulate(START, False).steps) for _ in range(2)] == [2, 10]


def test_episode_continues_through_restarts(method):
    srand(0)
    course = create_course_with_rule(
        "SSG", lambda c, s, a, n, r: (sample(c.starts) if r == -5 else n, r)
    )
    learner = create_learner(method, course, {START: "0,1", "1,0,0,0": "1,0"})
    episodes = [learner.simulate(START, False) for _ in range(1000)]
    assert all(episode.reached_goal for episode in episodes)
    # Two crashes on average, then one step.
    assert sum(episode.total for episode in episodes) / 1000 == pytest.approx(-11, abs=0.7)


def test_episode_is_truncated_after_max_repeats(method, capsys):
    course = create_course_with_rule("S.G", lambda c, s, a, n, r: (n, r - rand()))
    episode = create_learner(method, course, CYCLIC_POLICY).simulate(START, False, True)
    assert episode.gave_up and not episode.reached_goal and len(episode.steps) == 10_001
    assert capsys.readouterr().out.endswith("\nno goal: gave up after 10,001 steps\n")


def test_deterministic_cycle_is_detected_after_a_stochastic_one(method, capsys):
    course = create_course_with_rule(
        "S.G", lambda c, s, a, n, r: (s if s == START and rand() < 0.5 else n, r)
    )
    srand(42)  # the first action has no effect
    episode = create_learner(method, course, CYCLIC_POLICY).simulate(START, False, True)
    assert episode.states == [START, START, "0,0,0,1", "0,0,0,1"] and not episode.gave_up
    assert capsys.readouterr().out.endswith("no goal: the policy loops at 0,0,0,1\n")


def test_long_episode_without_repeats_is_not_truncated(method):
    constant_velocity_policy = {f"{x},0,1,0": "0,0" for x in range(11_000)}
    learner = create_learner(
        method, Course("S" + "." * 10_999 + "G"), {**constant_velocity_policy, START: "1,0"}
    )
    assert learner.simulate(START, False).total == -11_000


def test_cycle_detection_does_not_modify_course_attributes(method):
    course = create_course_with_rule("S.G", lambda c, s, a, n, r: c.log.append(a) or (n, r))
    course.log = []
    assert not create_learner(method, course, CYCLIC_POLICY).simulate(START, False).gave_up
    assert course.log == ["0,1", "0,0"]


def test_cycle_is_truncated_if_the_course_cannot_be_copied(method, course_file):
    course = Course("S.G")
    with open(course_file) as course.log_file:
        assert create_learner(method, course, CYCLIC_POLICY).simulate(START, False).gave_up
