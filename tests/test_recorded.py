"""Both scripts against output recorded from the Ruby by tests/record.py."""

import json
import re

import pytest

from tests.helpers import DATA_DIRECTORY, METHODS, get_script_stdout
from tests.record import FULL_SEED, SHORT_ARGS, compute_digest, read_short_trace

DIGESTS = json.loads((DATA_DIRECTORY / "digests.json").read_text())


def remove_position_lines(text):
    return re.sub(r"position:.*\n", "", text)


@pytest.mark.parametrize("method", METHODS)
def test_short_run_matches_the_recorded_trace(method):
    assert "position:" in read_short_trace(method) and "total rewards:" in read_short_trace(method)
    assert (
        get_script_stdout(method, *SHORT_ARGS).splitlines() == read_short_trace(method).splitlines()
    )


@pytest.mark.parametrize("method", METHODS)
def test_totals_only_removes_only_the_position_lines(method):
    assert get_script_stdout(method, *SHORT_ARGS, "--totals-only") == remove_position_lines(
        read_short_trace(method)
    )


def test_full_on_policy_run_matches_the_recorded_digest():
    assert compute_digest(get_script_stdout("on", "--seed", FULL_SEED)) == DIGESTS["on"]


def test_full_off_policy_run_matches_with_and_without_position_lines():
    text = get_script_stdout("off", "--seed", FULL_SEED)
    assert compute_digest(text) == DIGESTS["off"]
    assert compute_digest(remove_position_lines(text)) == DIGESTS["off, as listed"]


def test_report_continues_after_a_cycle():
    text = get_script_stdout("on", "--seed", 0, "--course", 1, "--episodes", 1)
    assert re.search(r"\nno goal: the policy loops at .*\n-+\n-+\n<start: .*\nposition", text)
