import gc
import inspect
import random
import textwrap
import weakref

import pytest

import course as course_module
from course import Course
from policy import Policy
from racetrack import COURSE1, srand
from tests.courses import enumerate_transitions, generate_random_map
from tests.helpers import DATA_DIRECTORY, METHODS
from value import Value

CLEAN_MAP = "o..Go\no.ooo\noSSoo\n"


def test_transitions_match_the_traces_in_the_post():
    course = Course(COURSE1)
    traces = [
        line.split() for line in (DATA_DIRECTORY / "post_traces.txt").read_text().splitlines()[1:]
    ]
    assert (len(traces), sum(len(trace) - 1 for trace in traces)) == (24, 281)
    for total, *steps in traces:
        state, rewards = steps[0].split("/")[0], []
        assert course.is_start(state)
        for step in steps:
            printed_state, action, printed_reward = step.split("/")
            assert state == printed_state and action in course.get_valid_actions(state)
            state, reward = course.step(state, action)
            assert reward == int(printed_reward)
            rewards.append(reward)
        assert course.is_goal(state) and sum(rewards) == int(total)


@pytest.mark.parametrize(("x", "cell_type"), [*enumerate(["start", "in", "out", "goal", "out"])])
def test_cell_type_predicates(x, cell_type):
    course = Course("S.oG")
    cell_types = ("start", "in", "out", "goal")
    assert [name for name in cell_types if getattr(course, f"is_{name}")(f"{x},0,1,0")] == [
        cell_type
    ]


def test_valid_actions_keep_velocity_nonzero_and_within_max_speed():
    course = Course("SG")
    assert course.get_valid_actions("0,0,4,-4") == ("-1,0", "-1,1", "0,0", "0,1")
    assert " ".join(course.get_valid_actions("0,0,1,0")) == "-1,-1 -1,1 0,-1 0,0 0,1 1,-1 1,0 1,1"


def test_overshooting_the_goal_is_a_crash_that_keeps_the_new_velocity():
    assert Course("S.Goo").step("1,0,1,0", "1,0") == ("1,0,2,0", -5)


def test_transition_can_jump_a_wall_of_three_cells():
    assert Course("SoooG").step("0,0,3,0", "1,0") == ("4,0,4,0", -1)


@pytest.mark.parametrize("velocity", ["-1,0", "0,-1", "3,0", "0,3", "1,1"])
def test_position_outside_the_map_is_a_crash(velocity):
    assert Course("S.G\n.\n...").step(f"0,0,{velocity}", "0,0") == (f"0,0,{velocity}", -5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_MAP,
        CLEAN_MAP.replace("\n", "\r\n"),
        CLEAN_MAP.replace("\n", "\r"),
        CLEAN_MAP.replace("\n", " \t\n"),
        CLEAN_MAP.replace("\n", "\n\n  \n"),
        CLEAN_MAP.swapcase(),
        CLEAN_MAP.rstrip(),
        textwrap.indent(CLEAN_MAP, "\t"),
        textwrap.indent(CLEAN_MAP, "\u3000 "),
        "\ufeff\r\n" + textwrap.indent(CLEAN_MAP, "  ").replace("\n", " \r\n\r\n") + " ",
        "o..G\no.\noSS",
    ],
)
def test_map_variants_give_the_same_course(text):
    course = Course(text)
    assert course.starts == ("1,2,0,0", "2,2,0,0")
    road = {(1, 0): ".", (2, 0): ".", (1, 1): "."}
    assert course.cells == {**road, (3, 0): "G", (1, 2): "S", (2, 2): "S"}


@pytest.mark.parametrize("letter", ["O", "s", "g"])
def test_new_letter_is_distinct_from_its_other_case(monkeypatch, letter):
    monkeypatch.setitem(course_module.CELL_NAMES, letter, "new")
    assert Course(f"So{letter}G").cells == {(0, 0): "S", (2, 0): letter, (3, 0): "G"}
    assert len(Course(COURSE1).cells) == 298


def test_case_is_ignored_for_a_letter_that_is_not_in_cell_names(monkeypatch):
    monkeypatch.setitem(course_module.CELL_NAMES, "O", "oil")
    monkeypatch.setitem(course_module.CELL_NAMES, "m", "mud")
    assert Course("sMOg").cells == {(0, 0): "S", (1, 0): "m", (2, 0): "O", (3, 0): "G"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n\n", "empty"),
        ("..G", "no start"),
        ("S..", "no goal"),
        ("\n  S.G\n\n  .#.", r"line 4, column 4: found '#'.* S \(.* \. \(.* o \(.* G \("),
        ("S. G", "line 1, column 3: found ' '"),
        ("S.G\n ..", "line 2, column 1: found ' '"),
        ("Title\nS.G", "line 1, column 1: found 'T'"),
        ("ſ.G", "found 'ſ'"),  # its upper case is S
        ("S\x1b[2JG", r"found '\\x1b'"),
        ("SooooG", "line 1, column 1: no goal can be reached"),
        ("\n SGooooS", "line 2, column 8: no goal can be reached"),
        pytest.param("SG" + "." * 19_999, "more than 20,000", id="too many cells"),
    ],
)
def test_invalid_map_error_names_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Course(text)


def test_map_at_max_cells_is_accepted():
    assert len(Course("SG" + "." * 19_998).cells) == 20_000


def test_flood_fill_agrees_with_a_state_search(monkeypatch):
    rng = random.Random(0)
    reachable_flags = []
    for _ in range(300):
        text = generate_random_map(rng, rng.randint(6, 14), rng.uniform(0, 0.08), start_count=1)
        with monkeypatch.context() as patch:
            patch.setattr(course_module, "_find_disconnected_cells", lambda cells: [])
            course = Course(text)
        reachable_flags.append(
            any(course.is_goal(transition[2]) for transition in enumerate_transitions(course))
        )
        if reachable_flags[-1]:
            Course(text)
        else:
            with pytest.raises(ValueError, match="no goal can be reached"):
                Course(text)
    assert 50 < sum(reachable_flags) < 250


def test_caches_evict_an_unused_course():
    srand(0)
    course = Course(CLEAN_MAP)
    METHODS["on"](course, Value(), Policy(course), 0.4).simulate()
    reference, course = weakref.ref(course), Course(CLEAN_MAP)
    for x in range(course_module.CACHE_SIZE):
        course.get_valid_actions(course.to_state(x, 0, 0, 0))
        course.to_ax_ay(f"{x},0")
    gc.collect()
    assert reference() is None


# A cached method's name: (keyword arguments, expected result)
CACHED_CALLS = {
    "get_valid_actions": ({"state": "0,0,4,4"}, ("-1,-1", "-1,0", "0,-1", "0,0")),
    "to_state": ({"x": 1, "y": 2, "vx": 3, "vy": -4}, "1,2,3,-4"),
    "to_position_speed": ({"state": "1,2,3,-4"}, (1, 2, 3, -4)),
    "to_ax_ay": ({"action": "1,-1"}, (1, -1)),
}


def test_caches_are_keyed_by_course():
    course, other_course = Course("SG"), Course("SG")
    other_course.to_speed = lambda state: (4, 4)  # leaves four valid actions
    assert [len(c.get_valid_actions("0,0,0,0")) for c in (course, other_course)] == [8, 4]
    for name, (keywords, _) in CACHED_CALLS.items():
        cached_method = getattr(Course, name)
        cached_method.cache_clear()
        for instance in course, course, other_course:
            cached_method(instance, **keywords)
        cache_info = cached_method.cache_info()
        assert (cache_info.hits, cache_info.misses) == (1, 2), name


def test_subclass_can_override_a_cached_method_and_call_super():
    class NoSteering(Course):
        def get_valid_actions(self, state):
            return [a for a in super().get_valid_actions(state) if a.endswith(",0")]

    course = NoSteering("S.G")
    assert [course.get_valid_actions("0,0,0,0") for _ in range(3)] == [["-1,0", "1,0"]] * 3


def test_cached_methods_support_keywords_and_introspection():
    course = Course("SG")
    for name, (keywords, expected) in CACHED_CALLS.items():
        cached_method = getattr(course, name)
        assert cached_method(**keywords) == expected
        assert list(inspect.signature(cached_method).parameters) == list(keywords)
        assert f"def {name}(self, " in inspect.getsource(cached_method)
    assert inspect.getdoc(course.get_valid_actions).startswith("The accelerations")


def test_moved_goal_is_not_cached():
    course = Course("S.G")
    assert course.is_goal("2,0,1,0") and course.cells[2, 0] == "G"
    course._course_info = ("SG.",)
    assert [course.is_goal(state) for state in ("1,0,1,0", "2,0,1,0")] == [True, False]
    assert course.cells == {(0, 0): "S", (1, 0): "G", (2, 0): "."}


@pytest.mark.parametrize("name", ["is_goal", "get_valid_actions", "to_position_speed"])
def test_patching_the_class_affects_an_existing_course(monkeypatch, name):
    course = Course("SG")
    getattr(course, name)("0,0,0,0")
    monkeypatch.setattr(Course, name, lambda self, state: "new")
    assert getattr(course, name)("0,0,0,0") == "new"


def test_methods_work_when_copied_to_another_class_as_by_autoreload():
    old_class = type("Course", (), {name: getattr(Course, name) for name in vars(Course)})
    assert old_class("S.G").step("0,0,0,0", "1,0") == ("1,0,1,0", -1)


def test_state_cache_distinguishes_floats_from_integers():
    course = Course("...\n...\n...\n.SG")
    course.to_state(1.0, 2.0, 0, -1)
    assert course.step("1,3,0,0", "0,-1") == ("1,2,0,-1", -1)
