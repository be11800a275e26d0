"""The command line of both scripts."""

from __future__ import annotations

import argparse
import random
import sys
from collections.abc import Iterator
from typing import NoReturn

from course import format_cell_legend, normalize_map
from experiment.command import escape_control_characters, exit_with_error, print_stderr
from experiment.episode import check_epsilon
from racetrack import COURSE1, COURSE2, MAX_SEED, check_seed

MAX_FILE_BYTES = 1_000_000
# The --course argument: (the Ruby's heading, the map). コース means "course".
BUILT_IN_COURSES = {"1": ("コース1", COURSE1), "2": ("コース2", COURSE2)}

EPILOG = f"""\
A course file is a map drawn with these characters:
  {format_cell_legend()}

examples:
  %(prog)s --seed 1 --summary
  %(prog)s --course my-track.txt --episodes 20000 --draw
"""


class Options(argparse.Namespace):
    method: str  # "on-policy" or "off-policy" in a script, but "on" or "off" in tests.compare
    course: list[str]
    seed: int
    episodes: int
    report_every: int
    epsilon: float
    totals_only: bool
    summary: bool
    draw: bool
    courses: list[tuple[str, str]]  # the heading and the map of each

    def iter_batches(self) -> Iterator[range]:
        """Yield the episode numbers between reports: 1 to 10000, 10001 to 20000, ..."""
        for episode_count in range(0, self.episodes, self.report_every):
            last_episode = min(episode_count + self.report_every, self.episodes)
            yield range(episode_count + 1, last_episode + 1)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        exit_with_error(message, 2)

    def add_settings(self, epsilon: float | None) -> None:
        """Add the options that affect training. If epsilon is None, --epsilon has no default."""
        add_argument = self.add_argument
        help_text = f"0 to {MAX_SEED}, as Ruby's srand(N) (default: random, printed to stderr)"
        add_argument("--seed", type=int, metavar="N", help=help_text)
        help_text = "a course of the post, or your own; can be repeated (default: 1, then 2)"
        add_argument("--course", action="append", metavar="1|2|FILE", help=help_text)
        help_text = "training episodes on each course (default: %(default)s)"
        add_argument("--episodes", type=int, metavar="N", default=100_000, help=help_text)
        help_text = "episodes between reports; the last always gets one (default: %(default)s)"
        add_argument("--report-every", type=int, metavar="N", default=10_000, help=help_text)
        help_text = (
            f"probability of exploring, 0 < E <= 1 (default: {epsilon or 'as in each file'})"
        )
        add_argument("--epsilon", type=float, metavar="E", default=epsilon, help=help_text)


def read_options(method: str, epsilon: float, args: list[str] | None) -> Options:
    parser = Parser(
        description=f"Learn to drive a racetrack by {method} Monte Carlo control.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_settings(epsilon)
    for flag, help_text in (
        ("--totals-only", "omit the position lines"),
        ("--summary", "replace each report's traces with a row that compares it with the optimum"),
        ("--draw", "after the last report, draw each learned route beside an optimal route"),
    ):
        parser.add_argument(flag, action="store_true", help=f"{help_text} (default: off)")
    if args is None:  # a notebook's command line is its kernel's own
        args = [] if sys.argv[0].endswith("kernel_launcher.py") else sys.argv[1:]
    return check_settings(parser.parse_args(list(map(str, args)), Options(method=method)))


def check_settings(options: Options) -> Options:
    """Validate options, load the courses and choose a seed. Invalid input exits with status 2."""
    for flag, count in ("--episodes", options.episodes), ("--report-every", options.report_every):
        if count < 1:
            exit_with_error(f"{flag} must be at least 1, not {count}", 2)
    try:
        check_seed(options.seed or 0, "--seed")
        if options.epsilon is not None:  # None in tests.compare, where each program has a default
            check_epsilon(options.epsilon, "--epsilon")
    except ValueError as error:
        exit_with_error(str(error), 2)
    options.course = options.course or list(BUILT_IN_COURSES)
    options.courses = [load_course(name) for name in options.course]

    if options.seed is None:
        options.seed = random.SystemRandom().randint(0, MAX_SEED)
        print_stderr(f"To repeat this run, add --seed {options.seed}")
    return options


def load_course(name: str) -> tuple[str, str]:
    """Return the heading and the normalized map for the --course argument name."""
    heading, text = BUILT_IN_COURSES.get(name) or (escape_control_characters(name), read_text(name))
    try:
        return heading, normalize_map(text)
    except ValueError as error:
        exit_with_error(f"{name}: {error}", 2)


def read_text(name: str) -> str:
    try:
        with open(name, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            return data.decode("utf-8")
        cause = f"the file is over 1 MB ({MAX_FILE_BYTES:,} bytes)"
    except OSError as error:
        cause = str(error.strerror)
    except UnicodeDecodeError as error:
        lines = data[: error.start + 1].splitlines()
        cause = f"line {len(lines)}, column {len(lines[-1])}: not UTF-8 text; save it as UTF-8"
    exit_with_error(f"{name}: {cause}", 2)
