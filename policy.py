"""Port of policy.rb: the greedy action for each state. simulate adds the exploration."""

from course import Course
from racetrack import Action, Hash, State, sample


class Policy:
    def __init__(self, course: Course) -> None:
        self._course = course
        self._policy = Hash(self._block)

    def _block(self, hash: Hash[Action], state: State) -> None:
        """The Hash's default block, which sets a state's initial action at random.

        It is a method because a function nested in __init__ could not be pickled.
        """
        valid_actions = self._course.get_valid_actions(state)
        hash[state] = sample(valid_actions)

    def get(self, state: State) -> Action:
        return self._policy[state]

    def set(self, state: State, action: Action) -> None:
        self._policy[state] = action
