"""--draw: each learned route beside an optimal route, in plain text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from string import ascii_lowercase
from textwrap import wrap

from course import Cell, Course
from experiment.episode import Episode, EvaluationResult, create_evaluation_result
from experiment.optimum import round_total

PANEL_WIDTH = 40  # two panels fill an 80-column terminal
STEP_LABELS = "123456789" + ascii_lowercase
SAME_CELL_MARKER = "*"
LEGEND = f"""\
Legend: . road   S start line   G goal line   blank: off the course
        0 the start   1-9, a-z the car after step 1-9, 10-35 (then 1 again)
        {SAME_CELL_MARKER} the car stayed on this cell
        x runs across and y down; under each map, the route as label(x,y)"""


def draw_routes(
    title: str, course: Course, results: list[EvaluationResult], optimal_routes: list[Episode]
) -> Iterator[str]:
    yield from ("", title, LEGEND)
    for result, route in zip_longest(results, optimal_routes):
        yield from ("", f"<start: {result.states[0]}>")
        left = _draw_panel("learned", course, result)
        right = _draw_panel("best", course, create_evaluation_result(route)) if route else []
        if not right or max(map(len, left + right)) < PANEL_WIDTH:
            for left_line, right_line in zip_longest(left, right, fillvalue=""):
                yield f"{left_line:{PANEL_WIDTH}}{right_line}".rstrip()
        else:  # a wide course: stack the panels vertically
            yield from (*left, "", *right)
    yield ""


def _draw_panel(name: str, course: Course, result: EvaluationResult) -> list[str]:
    states, outcome = result.states, f"total {round_total(result.total)}"
    if result.truncated:
        outcome = f"gave up; the first {len(states) - 1} steps"
    elif not result.reached_goal:
        outcome = f"no goal, loops at {states[-1]}"

    markers: dict[Cell, str] = {}
    positions = []
    cell = None
    for step, state in enumerate(states):
        x, y = course.to_position(state)
        is_same_cell = cell == (x, y)
        cell = x, y
        label = STEP_LABELS[(step - 1) % len(STEP_LABELS)] if step else "0"
        positions.append(f"{label}{SAME_CELL_MARKER if is_same_cell else ''}({x},{y})")
        markers[cell] = SAME_CELL_MARKER if is_same_cell else markers.get(cell, label)

    heading = wrap(f"{name}: {outcome}", PANEL_WIDTH - 1)
    footer = wrap(" ".join(positions), PANEL_WIDTH - 2)
    return [*heading, *_draw_map({**course.cells, **markers}), *footer]


def _draw_map(cells: dict[Cell, str]) -> list[str]:
    """Draw the bounding box of cells, with x above every fifth column and y beside each row."""
    rows: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for (x, y), letter in cells.items():
        rows[y][x] = letter
    min_x, max_x = min(cells)[0], max(cells)[0]
    margin = len(str(max(rows)))

    ticks = "".join(f"{x:<5}" for x in range(min_x, max_x + 1, 5))
    lines = [f"{'':{margin}} {ticks}".rstrip()]
    for y in range(min(rows), max(rows) + 1):
        row = "".join(rows[y].get(x, " ") for x in range(min_x, max(rows[y], default=0) + 1))
        lines.append(f"{y:{margin}} {row}".rstrip())
    return lines
