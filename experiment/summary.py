"""--summary: one table row for each report, comparing the learned totals with the optimal ones."""

from math import fsum  # unlike sum, it rounds identically on every Python version

from experiment.episode import Episode, EvaluationResult
from experiment.optimum import compute_gaps, round_total

BAR_WIDTH = 20
ROW_FORMAT = "{:>9} {:>8} {:>8} {:>7} {:>11} {:>6}  {}"
HEADER = ROW_FORMAT.format(
    "episodes", "mean", "optimum", "gap", "at optimum", "loops", "optimum / mean"
)


def format_row(
    episode_count: int, results: list[EvaluationResult], optimal_routes: list[Episode]
) -> str:
    """If optimal_routes is empty, each column that depends on it is a dash."""
    totals = [result.total for result in results if result.reached_goal]
    truncated_count = sum(result.truncated for result in results)
    cycle_count = len(results) - len(totals) - truncated_count
    mean = optimum = gap = at_optimum = "-"
    bar = f"({truncated_count} gave up)" if truncated_count else ""
    if totals:
        mean = f"{round_total(fsum(totals) / len(totals)):.2f}"
    if optimal_routes:
        start_count = len(optimal_routes)
        optimal_sum = fsum(route.total for route in optimal_routes)
        gaps = compute_gaps(results, optimal_routes)
        optimum = f"{round_total(optimal_sum / start_count):.2f}"
        at_optimum = f"{gaps.count(0)}/{start_count}"
        if len(totals) == len(results):  # otherwise the two means are over different starts
            gap = f"{fsum(gaps) / start_count:.2f}"
            if round_total(optimal_sum) < 0:  # otherwise the ratio is outside 0 to 1
                ratio = optimal_sum / (optimal_sum - fsum(gaps))
                bar = f"|{'#' * int(BAR_WIDTH * ratio):{BAR_WIDTH}}|"  # full only at the optimum
    columns = episode_count, mean, optimum, gap, at_optimum, cycle_count, bar
    return ROW_FORMAT.format(*columns).rstrip()
