"""Run the post's Ruby and the port with the same settings, and compare their lines."""

import re
import sys
from contextlib import closing
from itertools import zip_longest

from experiment.command import escape_control_characters, print_stderr, run_as_command
from experiment.options import Options, Parser, check_settings
from experiment.progress import Progress
from tests.helpers import METHODS, build_script_command
from tests.process import ProcessError, StreamingProcess
from tests.ruby import SOURCE_HELP, find_ruby, locate_listings, run_driver

STATUS_HELP = "The exit status is 0 if they are equal, 1 if they differ, and 2 after an error."


def parse_args(args):
    parser = Parser(prog="python -m tests.compare", description=__doc__, epilog=STATUS_HELP)
    parser.add_argument("source", metavar="RUBY", help=SOURCE_HELP)
    parser.add_argument("method", choices=METHODS, metavar="on|off", help="which script to run")
    parser.add_settings(epsilon=None)
    return parser.parse_args(args, Options())


def compare_outputs(directory, options):
    """Return (is_equal, lines to print). Both processes are killed at the first difference."""
    args = [f"--course={name}" for name in options.course]
    for name in "seed", "episodes", "report_every", "epsilon":
        if (setting := getattr(options, name)) is not None:
            args.append(f"--{name.replace('_', '-')}={setting}")
    headings = [heading for heading, _ in options.courses]
    progress_lines = [Progress(f"Ruby, {heading}", options.episodes) for heading in headings]

    def update_progress(index, episode_count):
        # The Ruby has no step limit, so do not wait for it once the port has failed.
        python_process.check_exit_status()
        for earlier_line in progress_lines[:index]:
            earlier_line.clear_line()
        progress_lines[index].show_count(episode_count)

    ruby_lines = run_driver(directory, options, update_progress)
    command = build_script_command(options.method, *args)
    with StreamingProcess("Python", command) as python_process, closing(ruby_lines):
        try:
            return find_first_difference(ruby_lines, python_process, headings)
        finally:
            for progress_line in progress_lines:
                progress_line.clear_line()


def find_first_difference(ruby_lines, python_lines, headings):
    location, line_number = [], 0
    for line_number, pair in enumerate(zip_longest(ruby_lines, python_lines), 1):
        ruby_line, python_line = (line and line.removesuffix("\n") for line in pair)
        if python_line in headings:
            location = [python_line]
        elif match := re.fullmatch(r"\[(\d+)\]", python_line or ""):
            location[1:] = [f"report {match[1]}"]
        elif match := re.fullmatch(r"<start: (.*)>", python_line or ""):
            location[2:] = [f"start {match[1]}"]
        if ruby_line != python_line:
            return False, [
                ", ".join([f"different at line {line_number:,}", *location]),
                f"  Ruby:   {'(no more output)' if ruby_line is None else ruby_line}",
                f"  Python: {'(no more output)' if python_line is None else python_line}",
            ]
    return True, [f"equal: {line_number:,} lines compared"]


@run_as_command
def run_comparison(args):
    options = parse_args(args)
    try:
        with locate_listings(options.source) as directory:
            find_ruby()  # before check_settings prints a seed
            is_equal, lines = compare_outputs(directory, check_settings(options))
    except ProcessError as error:
        for line in f"error: {error}".expandtabs().splitlines():
            print_stderr(line)
        sys.exit(2)
    print(*map(escape_control_characters, lines), sep="\n")
    return is_equal
