from collections import defaultdict

from value import Value

STATE = "1,1,0,0"


def test_value_is_the_weighted_mean_of_returns():
    value = Value()
    value.update(STATE, "0,1", -2)
    value.update(STATE, "0,1", -10, 3.0)
    assert value.get(STATE, "0,1") == -8.0  # (-2 - 30) / (1 + 3)


def test_reading_an_untried_action_does_not_make_it_the_maximum():
    value = Value()
    assert value.get(STATE, "1,1") == 0.0
    assert value.get_max_action(STATE) is None
    value.update(STATE, "0,1", -50)
    assert value.get(STATE, "1,0") == 0.0
    assert value.get_max_action(STATE) == "0,1"


def test_untried_action_has_the_default_value():
    value = Value()
    value._value = defaultdict(lambda: defaultdict(lambda: -7.0))
    assert value.get(STATE, "1,1") == -7.0 and value.get_max_action(STATE) is None


def test_first_stored_action_wins_a_tie():
    value = Value()
    value.update(STATE, "1,1", -6)
    value.update(STATE, "0,1", -4)
    assert value.get_max_action(STATE) == "0,1"
    value.update(STATE, "1,1", -2)
    assert value.get_max_action(STATE) == "1,1"
