"""The progress line on stderr, if that is a terminal: course, episode count and remaining time."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep

from experiment.command import print_stderr

REFRESH_INTERVAL = 0.1  # seconds
PIPE_DELAY = 0.05  # seconds for a pipe's reader, such as tee, to display its pending lines first


class Progress:
    def __init__(self, label: str, total_episodes: int) -> None:
        self._label = label
        self._total_episodes = total_episodes
        # (time, episode count). Episodes shorten with training, so only recent samples are used.
        self._samples = deque([(monotonic(), 0)], maxlen=20)
        self._next_refresh_time = 0.0
        self._current_line = ""

    def track_episodes(self, episodes: range) -> Iterator[int]:
        """Yield each of episodes while refreshing the line, and clear the line at the end."""
        if not os.path.isfile(1):  # stdout is a pipe or a terminal
            self._next_refresh_time = max(self._next_refresh_time, monotonic() + PIPE_DELAY)
        try:
            for episode in episodes:
                if monotonic() >= self._next_refresh_time:
                    self._next_refresh_time = monotonic() + REFRESH_INTERVAL
                    self.show_count(episode - 1)
                yield episode
        finally:
            self.clear_line()

    def show_count(self, episode_count: int) -> None:
        sample_time, sample_count = self._samples[0]
        self._samples.append((monotonic(), episode_count))
        line = f"{episode_count:,} of {self._total_episodes:,} episodes"
        if episode_count > sample_count:
            seconds_per_episode = (monotonic() - sample_time) / (episode_count - sample_count)
            remaining_seconds = seconds_per_episode * (self._total_episodes - episode_count)
            if remaining_seconds < 120:
                line += f", about {remaining_seconds:.0f} s left"
            else:
                line += f", {remaining_seconds / 60:,.0f} min left"
        self._write_line(line)

    @contextmanager
    def show_status(self, text: str) -> Iterator[None]:
        if _get_terminal_width():
            sleep(PIPE_DELAY)
            self._write_line(text)
        try:
            yield
        finally:
            self.clear_line()

    def clear_line(self) -> None:
        self._write_line("")

    def _write_line(self, text: str) -> None:
        # "\r" cannot erase a wrapped line, so trim it. Its UTF-8 length bounds its display width.
        line, width = text and f"{self._label}: {text}", _get_terminal_width()
        while line and len(line.encode()) >= width:
            line = line[1:]
        if line or self._current_line:
            print_stderr("", end=f"\r{' ' * len(self._current_line.encode())}\r{line}")
        self._current_line = line


def _get_terminal_width() -> int:
    """The width of stderr, or 0 if it is no terminal. IDLE and NUL pass isatty but have no size."""
    try:
        return sys.stderr.isatty() and (os.get_terminal_size(sys.stderr.fileno()).columns or 80)
    except (AttributeError, OSError, ValueError):
        return 0
