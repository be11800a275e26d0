"""Port of off_policy_monte_carlo_method.rb: control by weighted importance sampling."""

from __future__ import annotations

from collections import deque
from functools import reduce
from operator import add

from course import Course
from experiment.command import run_as_command
from experiment.episode import Episode, check_epsilon, check_start, loop
from experiment.options import read_options
from experiment.report import Report
from policy import Policy
from racetrack import Action, State, rand, sample, srand
from value import Value


class OffPolicyMonteCarloMethod:
    def __init__(self, course: Course, value: Value, policy: Policy, epsilon: float = 0.1) -> None:
        self._course = course
        self._value = value
        self._policy = policy
        self._epsilon = check_epsilon(epsilon)  # the Ruby ignores the argument and stores 0.1

    def simulate(
        self, start: State | None = None, learning: bool = True, verbose: bool = False
    ) -> Episode:
        """Run one episode, from a random start unless one is given, and learn from it.

        With learning false, run an evaluation episode: follow the target policy, with no update.
        """
        if start is None:
            starts = self._course.starts
            start = sample(starts)
        else:
            start = check_start(self._course, start)  # not in the Ruby

        states = []
        actions = []
        rewards = []

        # Generate an episode.
        state = start
        states.append(state)
        # Unlike in the Ruby, `loop` reads the list `states` as it grows. It stops an evaluation
        # episode when it detects a deterministic cycle, and truncates one that revisits states too
        # often. At MAX_STEPS, in training too, it raises EpisodeTooLong.
        for _ in loop(self._course, self._policy, states, learning, verbose):
            valid_actions = self._course.get_valid_actions(state)

            select_action = self._policy.get(state)  # the target policy, which is greedy
            if learning:
                # The behaviour policy is epsilon-greedy. One random number decides the exploration:
                # 0 to epsilon is divided into equal intervals, one for each valid action, and the
                # interval that contains select decides. If select >= epsilon, the action is greedy.
                select = rand()
                for i, action in enumerate(valid_actions):
                    if select < (self._epsilon / len(valid_actions)) * (i + 1):
                        select_action = action
                        break
            actions.append(select_action)

            next_state, reward = self._course.step(state, select_action)
            states.append(next_state)
            rewards.append(reward)
            if verbose:  # the post's output has these lines, but its listing lacks the statement
                line = "position: (%2s, %2s), speed: (%2s, %2s), action: (%2s, %2s), reward: %2d"
                print(line % (*state.split(","), *select_action.split(","), reward))  # sprintf

            if self._course.is_goal(next_state):
                if verbose:
                    print(f"total rewards: {reduce(add, rewards)}")  # Ruby's inject(:+)
                break
            else:
                state = next_state
        # Not in the Ruby: the return value. [:] copies a list that the update pops from.
        episode = Episode(states[:], actions[:], rewards[:], self._course.is_goal(next_state))

        if learning:
            # Weighted importance sampling: iterate backwards from the goal, for each step's return
            # and weight.
            #
            # The value of a step means: take this action, then follow the target policy. So a
            # return counts only if every LATER step agrees with the target policy. In a state
            # with n valid actions, the behaviour policy agrees with probability
            # (1 - epsilon) + epsilon / n: it did not explore, or it explored and drew the same
            # action. The weight, the book's importance-sampling ratio, corrects for that with one
            # factor, 1 / probability, for each later step. The last step has none: its weight is 1.
            #
            # The value is conditional on the step's own action, so that action adds no factor.
            # The last step that differs from the target policy is therefore still updated, which
            # is how a better action is found. Each earlier step has weight 0, and is skipped.
            update_info: deque[tuple[State, Action, float, float]] = deque()  # O(1) unshift
            states.pop()  # the terminal state, where no action is taken
            state = states.pop()
            action = actions.pop()
            reward_sum = rewards.pop()
            weight = 1.0
            while True:
                # Read before the pop: the factor below belongs to this state, the later one.
                actions_size = len(self._course.get_valid_actions(state))
                if action == self._policy.get(state):
                    update_info.appendleft((state, action, reward_sum, weight))
                    if not states:
                        break
                    else:
                        state = states.pop()
                        action = actions.pop()
                        reward_sum += rewards.pop()
                        weight *= 1.0 / ((1 - self._epsilon) + (self._epsilon / actions_size))
                else:  # the last step that differs from the target policy
                    update_info.appendleft((state, action, reward_sum, weight))
                    break

            # Update the values. Iterate forwards, so a repeated pair counts at its first visit.
            updated = {}  # an ordered set: the Ruby searches an array at every step
            for state, action, reward_sum, weight in update_info:
                if (state, action) not in updated:
                    self._value.update(state, action, reward_sum, weight)
                    updated[state, action] = True

            # Update the target policy: in each state, the action with the highest value.
            for state, _action in updated:
                max_action = self._value.get_max_action(state)
                assert max_action is not None  # the state has just been given a value
                self._policy.set(state, max_action)

        return episode


EPSILON = 0.1  # the Ruby passes 0.4, but runs at 0.1


@run_as_command
def main(args: list[str] | None = None) -> None:
    options = read_options("off-policy", EPSILON, args)
    report = Report(options)
    report.print_settings()  # for --summary and --draw
    srand(options.seed)
    for name, text in options.courses:  # the Ruby has this block twice, once for each course
        with report.filter_traces():  # --summary hides these lines
            print("------------------------------")
            print(name)
            print("------------------------------")
        course = Course(text)
        value = Value()
        policy = Policy(course)
        opmc_method = OffPolicyMonteCarloMethod(course, value, policy, options.epsilon)
        report.begin_course(name, course)
        for batch in options.iter_batches():  # by default, 10 batches of 10000 episodes
            for _ in report.track_progress(batch):
                opmc_method.simulate()
            with report.filter_traces():
                print("--------------------")
                print(f"[{batch[-1]}]")
                print("--------------------")
                for start in course.starts:
                    print("----------")
                    print(f"<start: {start}>")
                    report.add_episode(opmc_method.simulate(start, False, True))
                    print("----------")
            report.print_results(course, batch[-1])  # for --summary and --draw


if __name__ == "__main__":
    main()
