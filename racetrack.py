"""Port of racetrack.rb: the constants and the two courses, then what Ruby has built in."""

from __future__ import annotations

import operator
import os
import random
from collections.abc import Callable, Sequence
from typing import TypeVar

State = str  # "x,y,vx,vy": position and velocity, such as "7,35,0,0"; y increases downwards
Action = str  # "ax,ay": the acceleration (change of velocity), such as "0,-1"

# The four kinds of cell
START = "S"
IN = "."
OUT = "o"
GOAL = "G"

# Each component of the velocity (the Ruby's "speed") stays between -MAX_SPEED and MAX_SPEED
MAX_SPEED = 4

COURSE1 = """\
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
ooooooo.............Goooo
oooooo..............Goooo
oooooo..............Goooo
ooooo...............Goooo
oooo................Goooo
oooo................Goooo
oooo..........ooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
oooo.........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
ooooo........oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
oooooo.......oooooooooooo
ooooooo......oooooooooooo
ooooooo......oooooooooooo
oooooooSSSSSSoooooooooooo
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
ooooooooooooooooooooooooo
"""

COURSE2 = """\
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooo...............Goooo
ooooooooooooooooo..................Goooo
oooooooooooooooo...................Goooo
ooooooooooooooo....................Goooo
ooooooooooooooo....................Goooo
ooooooooooooooo....................Goooo
ooooooooooooooo....................Goooo
oooooooooooooooo...................Goooo
ooooooooooooooooo..................Goooo
oooooooooooooooooo................oooooo
oooooooooooooooooo.............ooooooooo
oooooooooooooooooo............oooooooooo
oooooooooooooooooo..........oooooooooooo
oooooooooooooooooo.........ooooooooooooo
ooooooooooooooooo..........ooooooooooooo
oooooooooooooooo...........ooooooooooooo
ooooooooooooooo............ooooooooooooo
oooooooooooooo.............ooooooooooooo
ooooooooooooo..............ooooooooooooo
oooooooooooo...............ooooooooooooo
ooooooooooo................ooooooooooooo
oooooooooo.................ooooooooooooo
ooooooooo..................ooooooooooooo
oooooooo...................ooooooooooooo
ooooooo....................ooooooooooooo
oooooo.....................ooooooooooooo
ooooo......................ooooooooooooo
oooo.......................ooooooooooooo
oooo.......................ooooooooooooo
ooooSSSSSSSSSSSSSSSSSSSSSSSooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
oooooooooooooooooooooooooooooooooooooooo
"""

# The Ruby ends here.

Item = TypeVar("Item")

# Ruby has srand, rand and sample built in. Python has the same generator, MT19937, but seeds
# it and samples from a list differently, so Ruby's algorithms are implemented here.
MAX_SEED = 2**32 - 1  # larger seeds give different streams on different Ruby versions
generator = random.Random()
if hasattr(os, "register_at_fork"):  # as in Ruby, a forked worker gets a stream of its own
    os.register_at_fork(after_in_child=generator.seed)


def check_seed(seed: int, name: str = "seed") -> None:
    if not 0 <= seed <= MAX_SEED:
        raise ValueError(f"{name} must be from 0 to {MAX_SEED}, not {seed}")


def srand(seed: int) -> None:
    """Seed as Ruby does, with MT19937's reference routine init_genrand."""
    state_words = [operator.index(seed)]  # converts a NumPy integer to int
    check_seed(state_words[0])
    for i in range(1, 624):
        state_words.append((1812433253 * (state_words[-1] ^ (state_words[-1] >> 30)) + i) % 2**32)
    generator.setstate((3, (*state_words, len(state_words)), None))
    random.seed(state_words[0])  # a separate stream, for a changed rule that calls random.random()


def rand() -> float:
    """Random.rand: both languages build the same 53-bit number."""
    return generator.random()


def sample(items: Sequence[Item]) -> Item:
    """Array#sample: rejection sampling on the low bits of a draw, until they are a valid index."""
    last_index = len(items) - 1
    if last_index <= 0:
        return items[0]  # Ruby draws nothing here
    mask = (1 << last_index.bit_length()) - 1
    while True:
        index = generator.getrandbits(32) & mask
        if index <= last_index:
            return items[index]


class Hash(dict[str, Item]):
    """Hash.new with a block: like a defaultdict, but block gets the key and stores the value."""

    def __init__(self, block: Callable[[Hash[Item], str], None]) -> None:
        self._block = block

    def __missing__(self, key: str) -> Item:
        self._block(self, key)
        return self[key]
