"""The output that --totals-only, --summary and --draw remove from the Ruby's, and add to it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import TextIOBase

from course import Course
from experiment import summary
from experiment.command import print_stderr
from experiment.drawing import STEP_LABELS, draw_routes
from experiment.episode import Episode, EvaluationResult, create_evaluation_result
from experiment.optimum import OptimumCache
from experiment.options import Options
from experiment.progress import Progress


class PrefixFilter(TextIOBase):
    """A wrapper for sys.stdout that discards each line that starts with prefix, unbuffered."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._stdout = prefix, sys.stdout
        self._line_start = ""  # the first chunk written to the current line

    def write(self, text: str) -> int:
        for chunk in text.splitlines(keepends=True):
            self._line_start = self._line_start or chunk
            if self._is_line_visible():
                self._stdout.write(chunk)  # no flush: Jupyter drops output that is flushed often
            if chunk.endswith("\n"):
                self._line_start = ""
        return len(text)

    def flush(self) -> None:
        if self._is_line_visible():
            self._stdout.flush()
        self._line_start = ""  # input() flushes its prompt, and the user's Enter ends that line

    def close(self) -> None:
        """Do nothing. The finaliser calls this, and must not flush what may be a closed pipe."""

    def _is_line_visible(self) -> bool:
        return self._stdout is not None and not self._line_start.startswith(self._prefix)


class Report:
    """Collects a run's evaluation episodes, and prints them in the form that options selects."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._course_name = ""
        self._progress = Progress(self._course_name, options.episodes)
        self._results: list[EvaluationResult] = []
        self._optimum = OptimumCache()
        self._printed_errors: set[str] = set()

    def print_settings(self) -> None:
        options = self._options
        if options.summary or options.draw:  # so that saved output can be reproduced
            print(f"{options.method}, epsilon {options.epsilon}, seed {options.seed}")

    @contextmanager
    def filter_traces(self) -> Iterator[None]:
        """Discard the lines that the options exclude.

        The evaluation episodes must still run, because they can draw random numbers.
        """
        if self._options.summary or self._options.totals_only:
            prefix = "" if self._options.summary else "position: ("  # every line starts with ""
            with redirect_stdout(PrefixFilter(prefix)):
                yield
        else:
            yield
        print(end="", flush=True)

    def begin_course(self, name: str, course: Course) -> None:
        if self._options.summary:
            # One header for all courses, so that two fit a screen, unless drawings separate them.
            if not self._course_name or self._options.draw:
                print(summary.HEADER)
            print(name, flush=True)
        self._course_name = name
        self._progress = Progress(name, self._options.episodes)
        self._optimum = OptimumCache()
        if self._options.summary or self._options.draw:
            self._refresh_optimum(course, [])  # before the value tables grow: lower peak memory
            if not self._optimum.routes:  # retry at the first report, which may disable the noise
                self._optimum = OptimumCache()

    def track_progress(self, episodes: range) -> Iterator[int]:
        return self._progress.track_episodes(episodes)

    def add_episode(self, episode: Episode) -> None:
        result = create_evaluation_result(episode)
        if result.truncated:  # it has over 10,000 states: keep one for each label of --draw
            result = result._replace(states=result.states[: len(STEP_LABELS) + 1])
        self._results.append(result)

    def print_results(self, course: Course, episode_count: int) -> None:
        """Print the summary row and the drawing for the episodes added since the previous call."""
        results, self._results = self._results, []
        should_draw = self._options.draw and episode_count == self._options.episodes
        if self._options.summary or should_draw:
            self._refresh_optimum(course, results)
            message = self._optimum.error_message
            if not self._optimum.routes and message not in self._printed_errors:
                self._printed_errors.add(message)
                print_stderr(f"no optimum: {message}")
        if self._options.summary:
            print(summary.format_row(episode_count, results, self._optimum.routes), flush=True)
        if should_draw:
            title = f"{self._course_name} after {episode_count} episodes"
            print(*draw_routes(title, course, results, self._optimum.routes), sep="\n", flush=True)

    def _refresh_optimum(self, course: Course, results: list[EvaluationResult]) -> None:
        search_context = self._progress.show_status("searching for the optimum")
        self._optimum.refresh_routes(course, results, search_context)
