"""Port of value.rb: the value of each action in each state."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from racetrack import Action, State

Table = defaultdict[State, defaultdict[Action, float]]


class Value:
    """A value is a weighted mean of returns, so one class serves both methods.

    It is points (the sum of return * weight) over weights (the sum of the weights). On-policy's
    weights are all 1. Off-policy's make this weighted importance sampling.
    """

    def __init__(self) -> None:
        # A new state gets a defaultdict(float), in which a new action gets 0.0.
        self._value: Table = defaultdict(partial(defaultdict, float))
        self._points: Table = defaultdict(partial(defaultdict, float))
        self._weights: Table = defaultdict(partial(defaultdict, float))

    def get(self, state: State, action: Action) -> float:
        """Return the value of action in state, or the default, 0.0, if it was never updated.

        The Ruby's get stores that 0.0, which can become the maximum, so this one reads a copy.
        Learning is not affected: neither Monte Carlo method calls get, in either program.
        """
        return self._value[state].copy()[action]

    def get_max_action(self, state: State) -> Action | None:
        """The highest-valued action ever updated, or None. A tie goes to the first one stored."""
        hash = self._value[state]
        max_value = max(hash.values()) if hash else None
        for max_action in hash:  # Ruby's hash.key(max_value)
            if hash[max_action] == max_value:
                return max_action
        return None

    def update(self, state: State, action: Action, reward: float, weight: float = 1.0) -> None:
        """reward is the step's return, and weight is its importance-sampling ratio."""
        self._points[state][action] += reward * weight
        self._weights[state][action] += weight
        self._value[state][action] = self._points[state][action] / self._weights[state][action]
