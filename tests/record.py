"""Record the expected output from the post's Ruby, never from the port. It takes a few minutes.

python -m tests.record RUBY
"""

import argparse
import json
from hashlib import sha256

from experiment.options import check_settings
from tests.comparison import parse_args
from tests.helpers import DATA_DIRECTORY, METHODS
from tests.ruby import SOURCE_HELP, build_seeded_args, get_ruby_stdout, locate_listings, run_driver

FULL_SEED = 1
# Some evaluation episodes of this run reach a goal, and some end in a cycle.
SHORT_SETTINGS = {"seed": 2, "episodes": 3000, "report-every": 2000}
SHORT_ARGS = ["--course=1", *(f"--{name}={value}" for name, value in SHORT_SETTINGS.items())]

FIRST_RAND = 0.3745401188473625  # ruby -e 'srand(42); p rand'


def read_short_trace(method):
    """The Ruby's recorded output for SHORT_ARGS."""
    return (DATA_DIRECTORY / f"short_{method}.txt").read_text(encoding="utf-8")


def compute_digest(text):
    return sha256(text.encode("utf-8")).hexdigest()


def get_driver_output(directory, method, *args):
    options = check_settings(parse_args([str(directory), method, *args]))
    return "".join(run_driver(directory, options))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", metavar="RUBY", help=SOURCE_HELP)

    with locate_listings(parser.parse_args().source) as directory:
        for method in METHODS:
            trace = get_driver_output(directory, method, *SHORT_ARGS)
            (DATA_DIRECTORY / f"short_{method}.txt").write_bytes(trace.encode("utf-8"))
        full_outputs = {
            "on": get_ruby_stdout(directory, *build_seeded_args("on", FULL_SEED)),
            "off": get_driver_output(directory, "off", f"--seed={FULL_SEED}"),  # has position lines
            "off, as listed": get_ruby_stdout(directory, *build_seeded_args("off", FULL_SEED)),
        }
    digests = {name: compute_digest(text) for name, text in full_outputs.items()}
    (DATA_DIRECTORY / "digests.json").write_text(json.dumps(digests, indent=2) + "\n")


if __name__ == "__main__":
    main()
