import os
import pickle
import random

import pytest

from racetrack import rand, sample, srand
from tests.helpers import ROOT, run_python
from tests.record import FIRST_RAND


def test_srand_matches_ruby():
    srand(42)
    assert rand() == FIRST_RAND


def test_srand_seeds_python_random_as_a_separate_stream():
    srand(42)
    assert random.random() == random.Random(42).random() != FIRST_RAND
    assert rand() == FIRST_RAND


def test_unpickled_rand_uses_the_shared_generator():
    unpickled_rand, numbers = pickle.loads(pickle.dumps(rand)), []
    for seed in 1, 2, 3:
        srand(seed)
        numbers.append(round(unpickled_rand(), 3))
    assert numbers == [0.417, 0.436, 0.551]


def test_sample_of_one_item_consumes_no_random_number():
    srand(42)
    assert sample(["only"]) == "only"
    assert rand() == FIRST_RAND


def test_sample_matches_ruby():
    srand(42)  # ruby -e 'srand(42); puts 24.times.map { ("a".."i").to_a.sample }.join'
    assert "".join(sample("abcdefghi") for _ in range(24)) == "gdhegcghedhhcfebhfbeafia"


@pytest.mark.parametrize("seed", [-1, 2**32])
def test_out_of_range_seed_is_rejected(seed):
    with pytest.raises(ValueError, match="from 0 to 4294967295"):
        srand(seed)


def test_seed_can_be_any_integer_type():
    class Int64:  # like NumPy's: it has __index__, but is not an int
        def __index__(self):
            return 7

    srand(Int64())
    assert rand() == 0.07630828937395717


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_worker_has_its_own_stream_unless_seeded():
    code = """if True:
        import os, racetrack
        racetrack.srand(42)
        for seeded in False, False, True:
            if os.fork() == 0:
                seeded and racetrack.srand(42)
                print(racetrack.rand(), flush=True)
                os._exit(0)
            os.wait()
        print(racetrack.rand())
    """
    first, second, seeded, parent = map(float, run_python("-c", code, cwd=ROOT).stdout.split())
    assert seeded == parent == FIRST_RAND and len({first, second, parent}) == 3
