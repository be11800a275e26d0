"""Running a course's step with no effect on the run, to prove a cycle or to find the optimum."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from course import Course
from racetrack import generator

STOCHASTIC_MESSAGE = "step is stochastic (random), or depends on more than its state and action"


class AnalysisError(Exception):
    """A cycle or the optimum cannot be determined under these rules. The message has the cause."""


@contextmanager
def isolate_course(course: Course) -> Iterator[Course]:
    """Yield an isolated copy of course, then restore the state of both random generators.

    Raise AnalysisError if the copy fails, or if the with block raises or draws a random number.
    """
    ruby_state, python_state = generator.getstate(), random.getstate()
    copy_attributes = {}  # cleared on exit, because Course's caches keep a reference to the copy
    try:
        course_copy = deepcopy(course)
        # Skip a class that overrides __eq__: the caches still call it, and it reads attributes.
        if course_copy is not course and type(course_copy).__eq__ is object.__eq__:
            copy_attributes = vars(course_copy)
        yield course_copy
        if (ruby_state, python_state) != (generator.getstate(), random.getstate()):
            raise AnalysisError(STOCHASTIC_MESSAGE)
    except AnalysisError:
        raise
    except Exception as error:  # from deepcopy, or from a rule in a state that training may skip
        raise AnalysisError(
            f"copying the course, or applying its rules to the copy, raised {error!r}"
        ) from error
    finally:
        generator.setstate(ruby_state)
        random.setstate(python_state)
        copy_attributes.clear()
