"""Port of on_policy_monte_carlo_method.rb: first-visit Monte Carlo control, epsilon-greedy."""

from __future__ import annotations

from functools import reduce
from operator import add

from course import Course
from experiment.command import run_as_command
from experiment.episode import Episode, check_epsilon, check_start, loop
from experiment.options import read_options
from experiment.report import Report
from policy import Policy
from racetrack import State, rand, sample, srand
from value import Value


class OnPolicyMonteCarloMethod:
    def __init__(self, course: Course, value: Value, policy: Policy, epsilon: float = 0.1) -> None:
        self._course = course
        self._value = value
        self._policy = policy
        self._epsilon = check_epsilon(epsilon)

    def simulate(
        self, start: State | None = None, learning: bool = True, verbose: bool = False
    ) -> Episode:
        """Run one episode, from a random start unless one is given, and learn from it.

        With learning false, run an evaluation episode: follow the policy, with no update.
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

            select_action = self._policy.get(state)
            if learning:
                # The epsilon-greedy policy. One random number decides whether to explore, and how:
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
            if verbose:
                line = "position: (%2s, %2s), speed: (%2s, %2s), action: (%2s, %2s), reward: %2d"
                print(line % (*state.split(","), *select_action.split(","), reward))  # sprintf

            if self._course.is_goal(next_state):
                if verbose:
                    print(f"total rewards: {reduce(add, rewards)}")  # Ruby's inject(:+)
                break
            else:
                state = next_state
        # Not in the Ruby: the return value. [:] copies a list that the update pops from.
        episode = Episode(states[:], actions, rewards, self._course.is_goal(next_state))

        if learning:
            # Update the values. First-visit: a state-action pair counts once per episode.
            updated = {}  # an ordered set: the Ruby searches an array at every step
            states.pop()  # the terminal state, where no action is taken
            reward_sums = compute_returns(rewards)  # the Ruby sums rewards[i:] for each i
            for i, (state, action) in enumerate(zip(states, actions)):
                if (state, action) not in updated:
                    reward_sum = reward_sums[i]
                    self._value.update(state, action, reward_sum)
                    updated[state, action] = True

            # Update the policy: its greedy action is the one with the highest value.
            for state, _action in updated:
                max_action = self._value.get_max_action(state)
                assert max_action is not None  # the state has just been given a value
                self._policy.set(state, max_action)

        return episode


def compute_returns(rewards: list[float]) -> list[float]:
    """Each step's return, accumulated backwards as in the book: G = R + G."""
    reward_sums = []
    reward_sum = 0.0
    for reward in reversed(rewards):
        reward_sum = reward + reward_sum
        reward_sums.append(reward_sum)
    return reward_sums[::-1]


EPSILON = 0.4


@run_as_command
def main(args: list[str] | None = None) -> None:
    options = read_options("on-policy", EPSILON, args)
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
        opmc_method = OnPolicyMonteCarloMethod(course, value, policy, options.epsilon)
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
