"""Finding and running the post's Ruby, for the comparison, tests, recorder and benchmark."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from experiment.command import exit_with_error
from experiment.options import BUILT_IN_COURSES, read_text
from tests.process import StreamingProcess

DRIVER = Path(__file__).resolve().with_name("drive.rb")
SOURCE_HELP = "a directory with the post's six listings, or the post saved as a text file"
# A listing runs from its file name comment to the next line of Japanese text, or the next listing.
FILE_NAME_PATTERN = r"^#[ \t]*(\w+\.rb)[ \t]*$"
LISTING_PATTERN = re.compile(
    rf"{FILE_NAME_PATTERN}.*?(?=^[ \t]*[^\x00-\x7f]|{FILE_NAME_PATTERN}|\Z)", re.M | re.S
)


def get_listing_name(method):
    return f"{method}_policy_monte_carlo_method.rb"


LISTINGS = ["racetrack.rb", "course.rb", "value.rb", "policy.rb"]
LISTINGS += [get_listing_name("on"), get_listing_name("off")]


def find_ruby(name="ruby"):
    path = shutil.which(name)
    if not path:
        exit_with_error(f"cannot find the program {name}: install Ruby and put it on the PATH", 2)
    return os.path.abspath(path)


@contextmanager
def locate_listings(source):
    """Yield a directory with the six listings: source itself, or one extracted from its text."""
    if os.path.isdir(source):
        _check_listings(source, os.listdir(source))
        yield Path(source).resolve()
        return
    # Text copied from a browser can have no-break spaces, and trailing spaces that break a heredoc.
    lines = read_text(source).lstrip("\ufeff").replace("\xa0", " ").splitlines()
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    # Pad with blank lines, so that the line numbers in Ruby's errors match the post's.
    sources = {
        m[1]: "\n" * text.count("\n", 0, m.start()) + m[0] for m in LISTING_PATTERN.finditer(text)
    }
    _check_listings(source, sources)
    with TemporaryDirectory() as directory:
        for name in LISTINGS:
            Path(directory, name).write_bytes(sources[name].encode("utf-8"))
        yield Path(directory)


def _check_listings(source, names):
    missing = [name for name in LISTINGS if name not in names]
    if missing == LISTINGS:
        exit_with_error(f"{source}: found no listings; give {SOURCE_HELP}", 2)
    if missing:
        exit_with_error(f"{source}: found no listing for {', '.join(missing)}", 2)


def build_seeded_args(method, seed):
    """Ruby's arguments to run method's unmodified script after srand(seed)."""
    code = f"srand({seed}); load($0 = File.expand_path(ARGV.shift))"
    return ["-e", code, get_listing_name(method)]


def start_ruby(directory, *args, stdin_text=""):
    return StreamingProcess("Ruby", [find_ruby(), *map(str, args)], directory, stdin_text)


def get_ruby_stdout(directory, *args):
    with start_ruby(directory, *args) as process:
        return "".join(process)


def run_driver(directory, options, on_progress=lambda index, episode_count: None):
    """Yield drive.rb's output lines for options, and pass its progress messages to on_progress."""
    names = "method", "seed", "episodes", "report_every", "epsilon"
    settings = {name: getattr(options, name) for name in names}
    settings["courses"] = [
        (heading, name, None if name in BUILT_IN_COURSES else text)  # the Ruby has its own two maps
        for name, (heading, text) in zip(options.course, options.courses)
    ]
    with start_ruby(directory, DRIVER, stdin_text=json.dumps(settings)) as process:
        line = ""
        for chunk in process:
            text, separator, progress = chunk.partition("\0")
            line += text
            if separator:
                on_progress(*map(int, progress.split()))
            else:
                yield line
                line = ""
        if line:
            yield line
