"""Run both methods at two epsilons, and off-policy unweighted; print a table and draw the curves.

python -m tests.benchmarks.compare_methods
"""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import eq
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from course import Course
from experiment.optimum import find_optimal_routes
from racetrack import COURSE1, COURSE2
from tests.benchmarks.chart import draw_chart
from tests.helpers import ROOT, copy_project, get_script_stdout
from tests.recipes import UNWEIGHTED, RecipeError, apply_recipe

# (method, epsilon). The post's two come first.
CHART_SETTINGS = [("on", 0.4), ("off", 0.1), ("on", 0.1), ("off", 0.4)]
UNWEIGHTED_SETTING = ("off", 0.1, "all weights 1")
SETTINGS = [*CHART_SETTINGS, UNWEIGHTED_SETTING]
REPORT_COUNT = 10


def parse_totals(text):
    """A script's output as totals[course][report][start], with None for a cycle."""
    return [
        [
            [int(n) if n else None for n in re.findall(r"total rewards: (-\d+)|no goal", report)]
            for report in course.split("\n[")[1:]
        ]
        for course in text.split("コース")[1:]
    ]


def run_settings(seed_count, report_every):
    """{setting: the totals of each seed}, from the scripts themselves, one process per core."""

    def run_job(job):
        setting, seed = job
        method, epsilon, *_ = setting
        root = unweighted_copy if setting == UNWEIGHTED_SETTING else ROOT
        args = ["--seed", seed, "--epsilon", epsilon, "--totals-only"]
        args += ["--episodes", report_every * REPORT_COUNT, "--report-every", report_every]
        stdout = get_script_stdout(method, *args, root=root)
        print(f"finished: {format_setting(setting)}, seed {seed}", file=sys.stderr)
        return parse_totals(stdout)

    jobs = [(setting, seed) for setting in SETTINGS for seed in range(seed_count)]
    with TemporaryDirectory() as directory, ThreadPoolExecutor(os.cpu_count()) as pool:
        unweighted_copy = copy_project(Path(directory))
        apply_recipe(unweighted_copy, "off", UNWEIGHTED)
        runs = list(pool.map(run_job, jobs))
    return {
        setting: runs[i * seed_count : (i + 1) * seed_count] for i, setting in enumerate(SETTINGS)
    }


def format_setting(setting):
    return ", ".join(map(str, setting))


def compute_means(runs, course, report):
    """For each run, the mean over the starts that finish. A run with none is excluded."""
    finished = ([total for total in run[course][report] if total is not None] for run in runs)
    return [mean(totals) for totals in finished if totals]


def compute_optimal_percentages(runs, course, optimal_totals):
    """For each run, the percentage of starts whose total is optimal at the last report."""
    return [100 * mean(map(eq, run[course][-1], optimal_totals)) for run in runs]


def format_estimate(values, digits):
    """The mean over seeds and its standard error."""
    if len(values) < 2:
        return "-"
    return f"{mean(values):.{digits}f} ± {stdev(values) / len(values) ** 0.5:.{digits}f}"


def format_table(results, optima, report_every):
    yield (
        f"| course | method, epsilon | mean at {report_every:,} "
        f"| mean at {report_every * REPORT_COUNT:,} | % of starts at optimum "
        "| runs that ever loop |"
    )
    yield "|---" * 6 + "|"
    for course, optimal_totals in enumerate(optima):
        for setting, runs in results.items():
            columns = [
                course + 1,
                format_setting(setting),
                format_estimate(compute_means(runs, course, 0), 2),
                format_estimate(compute_means(runs, course, -1), 2),
                format_estimate(compute_optimal_percentages(runs, course, optimal_totals), 1),
                sum(any(None in totals for totals in run[course]) for run in runs),
            ]
            yield f"| {' | '.join(map(str, columns))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=30, help="run seeds 0 to N-1 (default: 30)")
    parser.add_argument("--report-every", type=int, default=10_000, help="a run is ten reports")
    parser.add_argument("--svg", type=Path, default=Path(__file__).with_name("curves.svg"))
    options = parser.parse_args()
    if options.seeds < 2 or options.report_every < 1:
        parser.error("--seeds must be at least 2, and --report-every at least 1")

    try:
        results = run_settings(options.seeds, options.report_every)
    except RecipeError as error:
        parser.error(f"cannot apply {UNWEIGHTED!r}: {error}")
    optima = [
        [route.total for route in find_optimal_routes(Course(text))] for text in (COURSE1, COURSE2)
    ]
    print(*format_table(results, optima, options.report_every), sep="\n")
    curves = [
        {
            setting: [compute_means(results[setting], course, i) for i in range(REPORT_COUNT)]
            for setting in CHART_SETTINGS
        }
        for course in range(len(optima))
    ]
    svg = draw_chart(curves, list(map(mean, optima)), options.report_every, options.seeds)
    options.svg.write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
