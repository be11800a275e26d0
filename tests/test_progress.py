"""The text of the progress line. test_command.py tests the line in a terminal."""

import pytest

from experiment.progress import Progress


@pytest.fixture
def format_progress(monkeypatch, capsys):
    def format_line(label, total_episodes, width):
        """The line after 100 episodes that take one second each, in a terminal of this width."""
        monkeypatch.setattr("experiment.progress._get_terminal_width", lambda: width)
        monkeypatch.setattr("experiment.progress.monotonic", lambda: 0.0)
        progress = Progress(label, total_episodes)
        monkeypatch.setattr("experiment.progress.monotonic", lambda: 100.0)
        progress.show_count(100)
        return capsys.readouterr().err.split("\r")[-1]

    return format_line


@pytest.mark.parametrize(
    ("total_episodes", "expected"),
    [
        (219, "bend: 100 of 219 episodes, about 119 s left"),
        (220, "bend: 100 of 220 episodes, 2 min left"),
        (60_100, "bend: 100 of 60,100 episodes, 1,000 min left"),
    ],
)
def test_remaining_time_is_in_minutes_from_120_seconds(format_progress, total_episodes, expected):
    assert format_progress("bend", total_episodes, width=80) == expected


def test_remaining_time_uses_only_the_recent_samples(monkeypatch, capsys):
    monkeypatch.setattr("experiment.progress._get_terminal_width", lambda: 80)
    current_time = 0.0
    monkeypatch.setattr("experiment.progress.monotonic", lambda: current_time)
    progress = Progress("bend", 150)
    for episode_count in range(1, 101):  # 50 episodes of 10 seconds each, then 50 of 2 seconds
        current_time += 10 if episode_count <= 50 else 2
        progress.show_count(episode_count)
    assert capsys.readouterr().err.endswith("\rbend: 100 of 150 episodes, about 100 s left")


# After the label, the line has 33 characters. The terminal's last column must stay empty.
@pytest.mark.parametrize(
    ("label", "width", "expected_label"),
    [("bend", 38, "bend"), ("bend", 37, "end"), ("コース1", 38, "ス1")],  # a kana counts as 3 bytes
)
def test_line_is_trimmed_to_the_terminal_width(format_progress, label, width, expected_label):
    expected = f"{expected_label}: 100 of 220 episodes, 2 min left"
    assert format_progress(label, 220, width) == expected
