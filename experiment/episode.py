"""The port's additions to simulate: argument checks, termination, and the result types."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import add
from typing import NamedTuple

from course import Course
from experiment.isolation import AnalysisError, isolate_course
from policy import Policy
from racetrack import MAX_SPEED, Action, State

# A rare seed exceeds any limit: off-policy's seed 114621 has an episode of 10.1 million steps.
# A higher limit would take more time and memory to report that no goal is reachable.
MAX_STEPS = 10_000_000
MAX_REPEATS = 10_000  # visits to already visited states before an evaluation episode is truncated
REPLAY_COUNT = 100  # per cycle: another generator, such as NumPy's, is detectable only by outcome


class Episode(NamedTuple):
    """One episode. states includes the final state, so it has one more item than actions."""

    states: list[State]
    actions: list[Action]
    rewards: list[float]
    reached_goal: bool

    @property
    def steps(self) -> list[tuple[State, Action, float]]:
        return list(zip(self.states, self.actions, self.rewards))

    @property
    def total(self) -> float:
        return reduce(add, self.rewards, 0)

    @property
    def gave_up(self) -> bool:
        """Whether the episode was truncated at MAX_REPEATS."""
        return len(self.states) - len(set(self.states)) >= MAX_REPEATS and not self.reached_goal


class EvaluationResult(NamedTuple):
    """What a report stores of an evaluation episode: a greedy episode, with no learning."""

    states: list[State]
    total: float
    reached_goal: bool
    truncated: bool


def create_evaluation_result(episode: Episode) -> EvaluationResult:
    return EvaluationResult(episode.states, episode.total, episode.reached_goal, episode.gave_up)


class EpisodeTooLong(RuntimeError):
    """An episode took MAX_STEPS steps. Nothing was learned from it."""


def check_epsilon(epsilon: float, name: str = "epsilon") -> float:
    """Return epsilon as a float. 0 is rejected: without exploration, a cycle never ends."""
    if not 0 < epsilon <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {epsilon}")
    return float(epsilon)


def check_start(course: Course, start: State) -> State:
    """Validate start, and return it as a State: "(7, 35, 0, 0)" becomes "7,35,0,0"."""
    try:
        text = start if isinstance(start, str) else ",".join(map(str, start))  # a tuple or an array
        x, y, vx, vy = map(int, text.strip().strip("()[]").split(","))
    except (TypeError, ValueError):
        raise ValueError(f"the start {start!r} is not four integers, x,y,vx,vy") from None
    state = course.to_state(x, y, vx, vy)
    if course.is_out(state):
        raise ValueError(f"the start {start!r} is off the course")
    if course.is_goal(state):
        raise ValueError(f"the start {start!r} is already on a goal")
    if max(abs(vx), abs(vy)) > MAX_SPEED:
        raise ValueError(f"the start {start!r} is over the speed limit of {MAX_SPEED}")
    return state


def loop(
    course: Course, policy: Policy, states: list[State], learning: bool, verbose: bool
) -> Iterator[None]:
    """Ruby's loop, with termination. Yield once per step, while simulate appends to states.

    An evaluation episode (learning is false) stops at a deterministic cycle, or is truncated at
    MAX_REPEATS. Any episode raises EpisodeTooLong at MAX_STEPS.
    """
    last_visit_step: dict[State, int] = {}
    stochastic_states: set[State] = set()  # the states of cycles that were found to be stochastic
    for step in range(MAX_STEPS):
        if not learning:
            state, stop_reason = states[-1], ""
            cycle_start, last_visit_step[state] = last_visit_step.get(state), step
            if len(states) - len(last_visit_step) >= MAX_REPEATS:
                stop_reason = f"gave up after {step:,} steps"
            elif cycle_start is not None and state not in stochastic_states:
                if _is_deterministic_cycle(course, policy, states[cycle_start:]):
                    stop_reason = f"the policy loops at {state}"
                stochastic_states.update(states[cycle_start:])
            if stop_reason:
                if verbose:
                    print(f"no goal: {stop_reason}")
                return
        yield
    raise EpisodeTooLong(
        f"no goal after {MAX_STEPS:,} steps of one episode. The rules may have trapped the car "
        "where it can reach no goal; if not, try another seed or a larger epsilon"
    )


def _is_deterministic_cycle(course: Course, policy: Policy, cycle: list[State]) -> bool:
    """Whether every transition of cycle is deterministic, so that policy repeats it for ever."""
    transitions = list(zip(cycle, cycle[1:])) * REPLAY_COUNT
    with suppress(AnalysisError), isolate_course(course) as course_copy:
        return all(
            course_copy.step(state, policy.get(state))[0] == next_state
            for state, next_state in transitions
        )
    return False
