"""The live comparison with the post's Ruby."""

import random

import pytest

import racetrack
from course import Course
from racetrack import rand, sample, srand
from tests import compare
from tests.courses import enumerate_transitions, generate_valid_map
from tests.helpers import METHODS
from tests.ruby import get_ruby_stdout


@pytest.mark.parametrize("seed", [0, 1, 42, 2**31, 2**32 - 1])
def test_random_stream_matches_ruby(ruby_directory, seed):
    code = f"srand({seed}); (1..700).each {{ |n| puts (0...n).to_a.sample, Random.rand }}"
    expected = [float(n) for n in get_ruby_stdout(ruby_directory, "-e", code).split()]
    srand(seed)
    assert [x for n in range(1, 701) for x in (sample(range(n)), rand())] == expected


@pytest.mark.parametrize("name", ["COURSE1", "COURSE2"])
def test_every_reachable_transition_matches_ruby(ruby_directory, name):
    code = f"""
        course = Racetrack::Course.new({name})
        queue = course.starts.dup
        visited = queue.to_set
        queue.each do |state|
          course.get_valid_actions(state).each do |action|
            next_state, reward = course.step(state, action)
            puts [state, action, next_state, reward].join(" ")
            queue << next_state if !course.goal?(next_state) && visited.add?(next_state)
          end
        end
    """
    expected = get_ruby_stdout(ruby_directory, "-rset", "-r./course", "-e", code).splitlines()
    transitions = enumerate_transitions(Course(getattr(racetrack, name)))
    assert len(expected) > 100_000
    assert [" ".join(map(str, transition)) for transition in transitions] == expected


WALL_CODE = "(10..17).each { |y| rows[y][8, 6] = 'o' * 6 }"


@pytest.mark.parametrize(
    ("name", "change", "mean"),
    [
        ("COURSE1", "", "-9.33"),
        ("COURSE2", "", "-8.26"),
        ("COURSE2", "excluded = ['1,-1']", "-9.65"),
        ("COURSE1", WALL_CODE, "-12.00"),
    ],
)
def test_expected_optima_match_ruby_value_iteration(ruby_directory, name, change, mean):
    """Value iteration on the Ruby's Course, with none of the port's code."""
    code = f"""
        rows, excluded = {name}.lines, []
        {change}
        course = Racetrack::Course.new(rows.join)
        queue, transitions = course.starts.dup, []
        values = queue.to_h {{ |start| [start, -Float::INFINITY] }}
        queue.each do |state|
          (course.get_valid_actions(state) - excluded).each do |action|
            next_state, reward = course.step(state, action)
            transitions.unshift [state, next_state, reward]
            values[next_state] ||=
              course.goal?(next_state) ? 0 : (queue << next_state; -Float::INFINITY)
          end
        end
        update_value = lambda do |(state, next_state, reward)|
          total = reward + values[next_state]
          values[state] = total if total > values[state]
        end
        nil while transitions.count {{ |transition| update_value.(transition) }} > 0
        printf "%.2f", values.values_at(*course.starts).sum.fdiv(course.starts.size)
    """
    assert get_ruby_stdout(ruby_directory, "-r./course", "-e", code) == mean


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_random_courses_and_options_compare_equal(ruby_directory, tmp_path, method, seed):
    rng = random.Random(seed)
    paths = [tmp_path / "one-start.txt", tmp_path / "more-starts.txt"]
    for path, start_count in zip(paths, (1, rng.randint(2, 5))):
        path.write_text(
            generate_valid_map(rng, rng.randint(4, 7), rng.uniform(0.4, 0.9), start_count)
        )
    episodes, report_every = rng.randint(50, 150), rng.randint(10, 60)
    epsilon = [0.1, 0.25, 0.4, 0.7, 0.9, 1][seed]

    args = [
        "--seed",
        seed,
        "--episodes",
        episodes,
        "--report-every",
        report_every,
        "--epsilon",
        epsilon,
    ]
    args += [f"--course={path}" for path in paths]
    with pytest.raises(SystemExit, match="0"):
        compare.main([str(arg) for arg in (ruby_directory, method, *args)])
