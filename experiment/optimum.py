"""The search for an optimal route from each start, under the course's rules, and its cache."""

from contextlib import AbstractContextManager, suppress
from math import inf, isclose
from typing import Any

from course import Course
from experiment.episode import Episode, EvaluationResult
from experiment.isolation import STOCHASTIC_MESSAGE, AnalysisError, isolate_course
from racetrack import Action, State

MAX_STATES = 4_000_000
MAX_STATES_PER_CELL = 1000  # at the post's speed limit, a cell has 81 states
TOTAL_PRECISION = 9  # decimal places: a sum of rewards such as -2.3 depends on its order
# Relative to abs(total) + the largest positive reward in the search, to abs(total) in compute_gaps.
TIE_TOLERANCE = 1e-13

# next_state: [state, action, reward, state, ...]. The list is flat: tuples would double the memory.
IncomingTransitions = dict[State, list[Any]]
# state: (optimal action, next_state, reward)
OptimalTransitions = dict[State, tuple[Action, State, float]]


def find_optimal_routes(course: Course) -> list[Episode]:
    """Return a route with the highest total for each of course.starts, or raise AnalysisError.

    The search changes neither course nor the random stream.
    """
    with isolate_course(course) as course_copy:
        optimal = _find_optimal_transitions(*_enumerate_transitions(course_copy))
        if course_copy.cells != course.cells:
            raise AnalysisError("step changes the map")
    routes = [_build_route(optimal, start) for start in course.starts]
    if not are_routes_valid(course, routes):  # a flag set in step leaks between search branches
        raise AnalysisError(STOCHASTIC_MESSAGE)
    return routes


def are_routes_valid(course: Course, routes: list[Episode]) -> bool:
    """Whether course still allows routes, with the same transitions, rewards and goals."""
    with suppress(AnalysisError), isolate_course(course) as course_copy:
        return all(
            action in course_copy.get_valid_actions(state)
            and tuple(course_copy.step(state, action)) == (next_state, reward)
            and bool(course_copy.is_goal(next_state)) == (next_state == route.states[-1])
            for route in routes
            for (state, action, reward), next_state in zip(route.steps, route.states[1:])
        )
    return False


def compute_gaps(results: list[EvaluationResult], optimal_routes: list[Episode]) -> list[float]:
    """The optimal total minus the learned total, for each result that reached a goal."""
    return [
        0
        if isclose(route.total, result.total, rel_tol=TIE_TOLERANCE)
        else round_total(route.total - result.total)
        for result, route in zip(results, optimal_routes)
        if result.reached_goal
    ]


def round_total(total: float) -> float:
    return round(total, TOTAL_PRECISION) + 0  # adding 0 turns -0.0 into 0.0


class OptimumCache:
    """One course's optimal routes, kept between reports until its rules change."""

    def __init__(self) -> None:
        self.routes: list[Episode] = []
        self.error_message = ""  # the cause, if routes is empty
        self._course_key: object = None

    def refresh_routes(
        self,
        course: Course,
        results: list[EvaluationResult],
        search_context: AbstractContextManager[None],
    ) -> None:
        """If routes is stale, search again inside search_context.

        course_key misses a changed global or class attribute, so routes is also checked against
        results and against course.step.
        """
        course_key = type(course), course.cells, repr(vars(course))
        if (
            course_key != self._course_key
            or self._is_exceeded_by(results)
            or (self.routes and not are_routes_valid(course, self.routes))
        ):
            self._course_key = course_key
            try:
                with search_context:
                    self.routes = find_optimal_routes(course)
            except AnalysisError as error:
                self.routes, self.error_message = [], str(error)
        if self._is_exceeded_by(results):
            self.routes = []
            self.error_message = (
                "a learned total exceeds the computed optimum, so a rule is applied outside step"
            )

    def _is_exceeded_by(self, results: list[EvaluationResult]) -> bool:
        return any(gap < 0 for gap in compute_gaps(results, self.routes))


def _enumerate_transitions(course: Course) -> tuple[list[State], IncomingTransitions]:
    """Apply each valid action in each reachable state. Return the goals and the transitions."""
    state_limit = min(MAX_STATES, MAX_STATES_PER_CELL * len(course.cells))
    states = list(course.starts)
    goals: list[State] = []
    incoming: IncomingTransitions = {start: [] for start in states}
    for state in states:  # breadth-first: states is also the queue
        for action in course.get_valid_actions(state):
            next_state, reward = outcome = course.step(state, action)
            if course.step(state, action) != outcome:  # detects other generators, such as NumPy's
                raise AnalysisError(STOCHASTIC_MESSAGE)
            if next_state not in incoming:
                incoming[next_state] = []
                (goals if course.is_goal(next_state) else states).append(next_state)
            incoming[next_state] += state, action, reward
        if len(states) > state_limit:
            raise AnalysisError(f"the car can reach more than {state_limit:,} states")
    return goals, incoming


def _find_optimal_transitions(
    goals: list[State], incoming: IncomingTransitions
) -> OptimalTransitions:
    """The Bellman-Ford algorithm, backwards from goals. Round n finds routes of n steps.

    A longer route must gain more than a rounding error, so a tie keeps the shorter one, and a
    cycle that totals 0 is never stored.
    """
    rewards = (reward for fields in incoming.values() for reward in fields[2::3])
    max_reward = max((reward for reward in rewards if 0 < reward < inf), default=0)
    optimal: OptimalTransitions = {}
    thresholds: dict[State, float] = {}  # the total that a new route from each state must exceed
    improved = dict.fromkeys(goals, 0.0)  # state: total, for each state that the round improved
    while improved:
        frontier = sorted(improved.items(), key=lambda item: (-item[1], item[0]))
        improved = {}
        for next_state, next_total in frontier:
            fields = iter(incoming[next_state])
            for state, action, reward in zip(fields, fields, fields):
                if (total := reward + next_total) > thresholds.get(state, -inf):
                    improved[state], optimal[state] = total, (action, next_state, reward)
                    thresholds[state] = total + TIE_TOLERANCE * (abs(total) + max_reward)
        if improved:  # a positive cycle improves states in every round, until this call raises
            _build_route(optimal, max(improved, key=improved.__getitem__))
    return optimal


def _build_route(optimal: OptimalTransitions, state: State) -> Episode:
    if state not in optimal:
        raise AnalysisError(f"no goal can be reached from {state}")
    route = Episode([state], [], [], reached_goal=True)
    while state in optimal:
        if len(route.states) > len(optimal):  # so a state has repeated
            raise AnalysisError("a cycle has a positive total reward, so the total is unbounded")
        action, state, reward = optimal[state]
        route.states.append(state)
        route.actions.append(action)
        route.rewards.append(reward)
    return route
