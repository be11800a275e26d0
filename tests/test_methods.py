"""on_policy_mc.py and off_policy_mc.py, against manually computed episodes."""

import pickle
from array import array
from copy import deepcopy

import pytest

from course import Course
from experiment.episode import EpisodeTooLong
from on_policy_mc import compute_returns
from policy import Policy
from racetrack import COURSE1, srand
from tests.helpers import METHODS
from value import Value

START = "0,0,0,0"
# On "S..G": one step, three crashes, and two steps to the goal.
STEPS_WITH_CRASHES = [
    (START, "1,0", -1),
    ("1,0,1,0", "-1,1", -5),
    ("1,0,0,1", "0,0", -5),
    ("1,0,0,1", "0,0", -5),
    ("1,0,0,1", "1,-1", -1),
    ("2,0,1,0", "0,0", -1),
]
# On "S.....G": accelerate three times. These states have 8, 8 and 9 valid actions.
ACCELERATING_STEPS = [(START, "1,0", -1), ("1,0,1,0", "1,0", -1), ("3,0,2,0", "1,0", -1)]


def create_learner(method, text, policy_steps=()):
    """Return (learner, value, policy) at epsilon 0.5. policy has the actions of policy_steps."""
    course, value = Course(text), Value()
    policy = Policy(course)
    for state, action, _ in policy_steps:
        policy.set(state, action)
    return METHODS[method](course, value, policy, 0.5), value, policy


@pytest.fixture
def train_on_steps(monkeypatch):
    """A function that trains learner on steps, by patching rand to select their actions."""

    def train_on_steps(learner, steps):
        numbers = []
        for state, action, _ in steps:
            valid_actions = Course("SG").get_valid_actions(state)
            numbers.append(0.5 * (valid_actions.index(action) + 0.5) / len(valid_actions))
        monkeypatch.setattr(f"{learner.__module__}.rand", iter(numbers).__next__)
        return learner.simulate()

    return train_on_steps


def flatten_table(table):
    return {(state, action): n for state, row in table.items() for action, n in row.items()}


def test_on_policy_uses_the_first_visit_return(train_on_steps):
    learner, value, policy = create_learner("on", "S..G")
    train_on_steps(learner, STEPS_WITH_CRASHES)
    assert flatten_table(value._value) == {
        (START, "1,0"): -18,
        ("1,0,1,0", "-1,1"): -17,
        ("1,0,0,1", "0,0"): -12,  # not -7, and not the mean of both
        ("1,0,0,1", "1,-1"): -2,  # a state seen before, but a first visit of the pair
        ("2,0,1,0", "0,0"): -1,
    }
    assert policy.get("1,0,0,1") == "1,-1"
    assert policy.get("1,0,1,0") == "-1,1"  # an untried action is never the maximum


@pytest.mark.parametrize("method", METHODS)
def test_total_is_summed_in_ruby_order(method, capsys):
    learner, _, _ = create_learner(method, "S.....G", ACCELERATING_STEPS)
    rewards, step = {START: -0.1, "1,0,1,0": -0.2, "3,0,2,0": -0.3}, learner._course.step
    learner._course.step = lambda state, action: (step(state, action)[0], rewards[state])
    # ruby -e 'p [-0.1, -0.2, -0.3].inject(:+)'. From Python 3.12 on, sum gives -0.6.
    assert learner.simulate(START, False, True).total == -0.6000000000000001
    assert capsys.readouterr().out.endswith("total rewards: -0.6000000000000001\n")


def test_on_policy_returns_are_accumulated_backwards():
    assert compute_returns([-1e20, -0.2, -0.3]) == [
        -1e20,
        -0.5,
        -0.3,
    ]  # subtraction would round two to 0


def test_off_policy_weights_use_the_later_state_and_the_given_epsilon(train_on_steps):
    learner, value, _ = create_learner("off", "S.....G", ACCELERATING_STEPS)
    train_on_steps(learner, ACCELERATING_STEPS)
    weights = [value._weights[state][action] for state, action, _ in ACCELERATING_STEPS]
    # 1 / (1/2 + 1/18) = 9/5, then 9/5 * 1 / (1/2 + 1/16) = 16/5
    assert weights == pytest.approx([16 / 5, 9 / 5, 1], rel=1e-12)


def test_off_policy_updates_only_from_the_last_non_greedy_step(train_on_steps):
    learner, value, policy = create_learner(
        "off", "S..G", STEPS_WITH_CRASHES[:2] + STEPS_WITH_CRASHES[4:]
    )
    train_on_steps(learner, STEPS_WITH_CRASHES)
    assert flatten_table(value._value) == pytest.approx(
        {("1,0,0,1", "0,0"): -7, ("1,0,0,1", "1,-1"): -2, ("2,0,1,0", "0,0"): -1}
    )
    assert policy.get("1,0,0,1") == "1,-1"


def test_off_policy_counts_a_repeated_pair_at_its_first_visit(train_on_steps):
    # Only noise can repeat a pair among steps that agree with the policy and reach the goal.
    steps = [(START, "1,0", -1), (START, "1,0", -1), ("1,0,1,0", "1,0", -1)]
    learner, value, _ = create_learner("off", "S..G", steps)
    injected_outcomes, step = [(START, -1)], learner._course.step
    learner._course.step = lambda *args: (
        injected_outcomes.pop() if injected_outcomes else step(*args)
    )
    assert train_on_steps(learner, steps).steps == steps
    # Both states have 8 valid actions, so each later step is a factor of 1 / (1/2 + 1/16) = 16/9.
    assert value.get(START, "1,0") == pytest.approx(-3)  # every visit would give -2.64
    assert value._weights[START]["1,0"] == pytest.approx(256 / 81)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("number", "action"), [(0.0999, "1,1"), (0.1001, "1,0")])
def test_default_epsilon_is_0_1_as_in_ruby(method, number, action, monkeypatch):
    course = Course("SG\noG")
    policy = Policy(course)
    policy.set(START, "1,0")
    monkeypatch.setattr(f"{method}_policy_mc.rand", iter([number]).__next__)
    # A number just below epsilon selects the last valid action; just above it, the greedy action.
    assert METHODS[method](course, Value(), policy).simulate().actions == [action]


def test_off_policy_learns_from_a_non_greedy_final_step(train_on_steps):
    learner, value, policy = create_learner("off", "S.....G", [("3,0,2,0", "0,1", -5)])
    train_on_steps(learner, ACCELERATING_STEPS)
    assert flatten_table(value._weights) == {("3,0,2,0", "1,0"): 1}
    assert policy.get("3,0,2,0") == "1,0"


@pytest.mark.parametrize("method", METHODS)
def test_simulate_returns_the_complete_episode(train_on_steps, method):
    episode = train_on_steps(create_learner(method, "S..G")[0], STEPS_WITH_CRASHES)
    assert (episode.steps, episode.total, episode.reached_goal) == (STEPS_WITH_CRASHES, -18, True)
    assert episode.states[-1] == "3,0,1,0"


@pytest.mark.parametrize("method", METHODS)
def test_evaluation_episode_stops_at_the_first_repeated_state(method, capsys):
    learner, value, _ = create_learner(method, "S..G", STEPS_WITH_CRASHES[:3])
    episode = learner.simulate(START, False, True)
    assert (episode.steps, episode.reached_goal) == (STEPS_WITH_CRASHES[:3], False)
    assert capsys.readouterr().out.splitlines() == [
        "position: ( 0,  0), speed: ( 0,  0), action: ( 1,  0), reward: -1",
        "position: ( 1,  0), speed: ( 1,  0), action: (-1,  1), reward: -5",
        "position: ( 1,  0), speed: ( 0,  1), action: ( 0,  0), reward: -5",
        "no goal: the policy loops at 1,0,0,1",
    ]
    assert not value._value


@pytest.mark.parametrize("method", METHODS)
def test_training_episode_at_max_steps_raises_without_an_update(method, monkeypatch):
    monkeypatch.setattr("experiment.episode.MAX_STEPS", 100)
    monkeypatch.setattr(f"{method}_policy_mc.rand", lambda: 0.9)
    learner, value, _ = create_learner(method, "S..G", STEPS_WITH_CRASHES[:3])
    expected_message = "100 steps.* rules .* goal; if not, try another seed or a larger epsilon$"
    with pytest.raises(EpisodeTooLong, match=expected_message):
        learner.simulate()
    assert not value._value


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("epsilon", [0, -0.1, 1.5, float("nan")])
def test_invalid_epsilon_is_rejected(method, epsilon):
    course = Course("SG")
    with pytest.raises(ValueError, match="epsilon must be above 0 and at most 1"):
        METHODS[method](course, Value(), Policy(course), epsilon)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "start", ["0, 0, 0, 0", " (0,0,0,0)\n", "00,+0,-0,0", "０,０,０,０", (0, 0, 0, 0), [0, 0, 0, 0]]
)
def test_start_is_accepted_in_common_formats(method, start):
    assert (
        create_learner(method, "S.....G", ACCELERATING_STEPS)[0].simulate(start, False).steps
        == ACCELERATING_STEPS
    )


@pytest.mark.parametrize("method", METHODS)
def test_start_can_contain_numpy_integers(method):
    class Int64:  # the repr and str of NumPy 2's int64
        __repr__, __str__ = (lambda self: "np.int64(0)"), (lambda self: "0")

    learner = create_learner(method, "S.....G", ACCELERATING_STEPS)[0]
    assert learner.simulate((Int64(),) * 4, False).steps == ACCELERATING_STEPS
    assert learner.simulate(array("i", [0, 0, 0, 0]), False).steps == ACCELERATING_STEPS
    for start in 7, (0, 0, 0.5, 0):
        with pytest.raises(ValueError, match="four integers"):
            learner.simulate(start)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("9,9,0,0", "off the course"),
        ("-1,0,0,0", "off the course"),
        ("1,0,0,0", "on a goal"),
        ("0,0,6,0", "speed limit of 4"),
        ("0,0,0,-5", "speed limit of 4"),
        *((text, "four integers") for text in ("", "0,0", "0,0,0,0,0", "0,0,0.5,0", "S")),
    ],
)
def test_invalid_start_error_names_the_value_and_the_cause(method, start, cause):
    with pytest.raises(ValueError, match=f"the start '{start}' is .*{cause}"):
        create_learner(method, "SG")[0].simulate(start)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("start", ["0,0,4,0", "0,0,0,-4", "0,0,-4,4"])
def test_start_can_be_at_max_speed(method, start):
    srand(0)
    assert create_learner(method, "SG")[0].simulate(start, False).states[0] == start


def run_training(learner, seed):
    srand(seed)
    return [learner.simulate() for _ in range(50)]


COPY_FUNCTIONS = [deepcopy, lambda original: pickle.loads(pickle.dumps(original))]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("copy_object", COPY_FUNCTIONS)
def test_copied_learner_trains_identically_and_independently(method, copy_object):
    learner, value, policy = create_learner(method, COURSE1)
    run_training(learner, 0)
    original_tables = flatten_table(value._weights), dict(policy._policy)
    learner_copy = copy_object(learner)
    episodes = run_training(learner_copy, 1)
    assert (flatten_table(value._weights), policy._policy) == original_tables
    assert run_training(learner, 1) == episodes
    assert flatten_table(value._value) == flatten_table(learner_copy._value._value)


@pytest.mark.parametrize("copy_object", COPY_FUNCTIONS)
def test_value_policy_and_course_can_be_copied_separately(train_on_steps, copy_object):
    learner, value, policy = create_learner("on", "S..G")
    train_on_steps(learner, STEPS_WITH_CRASHES)
    assert copy_object(value).get(START, "1,0") == -18
    policy_copy = copy_object(policy)
    assert policy_copy.get("1,0,0,1") == "1,-1"
    assert policy_copy.get("0,0,4,4") in ("-1,-1", "-1,0", "0,-1", "0,0")
    assert "0,0,4,4" not in policy._policy

    course = copy_object(learner._course)
    course._course_info = (tuple("S.G."),)
    assert course.is_goal("2,0,1,0") and not learner._course.is_goal("2,0,1,0")
