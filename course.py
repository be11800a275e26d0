"""Port of course.rb: the map and the rules, which are the book's environment."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from racetrack import GOAL, IN, MAX_SPEED, OUT, START, Action, State

# Not in the Ruby: for speed, a method under lru_cache caches its most recent results.
# The cached methods do not read the map, so a changed map cannot make a result stale.
CACHE_SIZE = 50_000  # enough for every state of one of the post's courses


class Course:
    def __init__(self, course: str) -> None:
        """Build a course from its map."""
        course = normalize_map(course)  # not in the Ruby: an invalid map raises ValueError
        course_info = []
        starts = []
        for y, line in enumerate(course.splitlines()):
            line_info = []
            for x, c in enumerate(line):
                line_info.append(c)
                if c == START:
                    starts.append(self.to_state(x, y, 0, 0))
            course_info.append(tuple(line_info))  # a tuple is a frozen list
        self._course_info = tuple(course_info)
        self.starts = tuple(starts)

    def is_in(self, state: State) -> bool:
        return self.to_course_info(state) == IN

    def is_out(self, state: State) -> bool:
        return self.to_course_info(state) == OUT

    def is_start(self, state: State) -> bool:
        return self.to_course_info(state) == START

    def is_goal(self, state: State) -> bool:
        return self.to_course_info(state) == GOAL

    @lru_cache(CACHE_SIZE)  # remove this line if you make a state's actions vary during a run
    def get_valid_actions(self, state: State) -> Sequence[Action]:
        """The accelerations that leave the velocity nonzero and within MAX_SPEED on each axis."""
        vx, vy = self.to_speed(state)

        valid_actions = []
        for ax in (-1, 0, 1):
            for ay in (-1, 0, 1):
                new_vx = vx + ax
                new_vy = vy + ay
                if (
                    abs(new_vx) <= MAX_SPEED
                    and abs(new_vy) <= MAX_SPEED
                    and abs(new_vx) + abs(new_vy) > 0
                ):
                    valid_actions.append(self.to_action(ax, ay))
        return tuple(valid_actions)

    def step(self, state: State, action: Action) -> tuple[State, float]:
        """One transition: apply action in state, and return the next state and the reward."""
        x, y, vx, vy = self.to_position_speed(state)
        ax, ay = self.to_ax_ay(action)
        vx += ax
        vy += ay
        new_x = x + vx
        new_y = y + vy

        if self.course_info(new_x, new_y) == OUT:
            next_state = self.to_state(x, y, vx, vy)  # a crash: same position, new velocity
            reward = -5
        else:
            next_state = self.to_state(new_x, new_y, vx, vy)
            reward = -1

        return next_state, reward

    # The rest are private in the Ruby. Here experiment/ uses them too.

    @lru_cache(CACHE_SIZE, typed=True)  # typed: 1.0 and 1 are equal keys, but format differently
    def to_state(self, x: int, y: int, vx: int, vy: int) -> State:
        return sys.intern(f"{x},{y},{vx},{vy}")  # interning saves memory and speeds up lookups

    @lru_cache(CACHE_SIZE)
    def to_position_speed(self, state: State) -> tuple[int, ...]:
        return tuple(map(int, state.split(",")))

    def to_position(self, state: State) -> tuple[int, ...]:
        return self.to_position_speed(state)[:2]

    def to_speed(self, state: State) -> tuple[int, ...]:
        return self.to_position_speed(state)[2:]

    def to_course_info(self, state: State) -> str:
        x, y = self.to_position(state)
        return self.course_info(x, y)

    def course_info(self, x: int, y: int) -> str:
        try:  # unlike in the Ruby, a position outside the map is OUT
            return self._course_info[y][x] if x >= 0 and y >= 0 else OUT
        except IndexError:
            return OUT

    def to_action(self, ax: int, ay: int) -> Action:
        return sys.intern(f"{ax},{ay}")  # interned, as in to_state

    @lru_cache
    def to_ax_ay(self, action: Action) -> tuple[int, ...]:
        return tuple(map(int, action.split(",")))

    # The Ruby ends here.

    @property
    def cells(self) -> dict[Cell, str]:
        """The letter of each on-course cell, read from the current map."""
        rows = enumerate(self._course_info)
        grid = [[self.course_info(x, y) for x in range(len(row))] for y, row in rows]
        return _collect_cells(grid)


Cell = tuple[int, int]  # x, y
MAX_CELLS = 20_000
CELL_NAMES = {START: "start", IN: "road", OUT: "off the course", GOAL: "goal"}


def format_cell_legend() -> str:
    *others, last = (f"{c} ({name})" for c, name in CELL_NAMES.items())
    return f"{', '.join(others)} and {last}"


def normalize_map(text: str) -> str:
    """Return text in the Ruby's map format, or raise ValueError with a 1-based line and column."""
    lines = enumerate(text.lstrip("\ufeff").splitlines(), 1)
    rows = {line_number: line.rstrip() for line_number, line in lines if line.strip()}
    if not rows:
        raise ValueError("the course is empty")
    indent = 0  # the length of the whitespace prefix that all rows share
    for column in zip(*rows.values()):
        if not column[0].isspace() or len(set(column)) > 1:
            break
        indent += 1

    def format_location(x: int, y: int) -> str:
        return f"line {list(rows)[y]}, column {indent + x + 1}"

    case_table = {ord(c.swapcase()): c for c in CELL_NAMES} | {ord(c): c for c in CELL_NAMES}
    grid = [line[indent:].translate(case_table) for line in rows.values()]
    invalid_letter = re.compile(f"[^{re.escape(''.join(CELL_NAMES))}]")
    for y, line in enumerate(grid):
        if match := invalid_letter.search(line):
            cause = f"found {match[0]!r}, but a course has only {format_cell_legend()}"
            raise ValueError(f"{format_location(match.start(), y)}: {cause}")
    if sum(len(line) - line.count(OUT) for line in grid) > MAX_CELLS:
        raise ValueError(f"the course has more than {MAX_CELLS:,} on-course cells")

    cells = _collect_cells(grid)
    for c in START, GOAL:
        if c not in cells.values():
            raise ValueError(f"the course has no {CELL_NAMES[c]} ({c})")
    for cell in _find_disconnected_cells(cells):
        if cells[cell] == START:
            raise ValueError(f"{format_location(*cell)}: no goal can be reached from this start")
    return "\n".join(grid)


def _collect_cells(grid: Sequence[Sequence[str]]) -> dict[Cell, str]:
    """The letter of each on-course cell, in row-major order."""
    return {(x, y): c for y, line in enumerate(grid) for x, c in enumerate(line) if c != OUT}


def _find_disconnected_cells(cells: dict[Cell, str]) -> list[Cell]:
    """The cells that no sequence of displacements within MAX_SPEED connects to a goal."""
    displacements = list(product(range(-MAX_SPEED, MAX_SPEED + 1), repeat=2))
    connected = [cell for cell, c in cells.items() if c == GOAL]
    unvisited = cells.keys() - connected
    for x, y in connected:  # a flood fill: connected is also the queue
        neighbours = unvisited.intersection([(x + dx, y + dy) for dx, dy in displacements])
        unvisited -= neighbours
        connected += neighbours
    return [cell for cell in cells if cell in unvisited]
