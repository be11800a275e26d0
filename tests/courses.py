"""Courses for the tests: random maps, changed rules, and a course's reachable transitions."""

from course import Course


def generate_random_map(rng, size, density, start_count):
    """A size by size map of random road cells and one goal, which a start may not reach."""
    cells = [rng.choices(".o", [density, 1 - density])[0] for _ in range(size * size)]
    for letter, i in zip("G" + "S" * start_count, rng.sample(range(len(cells)), start_count + 1)):
        cells[i] = letter
    return "\n".join("".join(cells[y * size : (y + 1) * size]) for y in range(size))


def generate_valid_map(rng, size, density, start_count):
    """A random map that Course accepts."""
    while True:
        text = generate_random_map(rng, size, density, start_count)
        try:
            Course(text)
        except ValueError:
            continue
        return text


def create_course_with_rule(text, rule):
    """A course whose step returns rule(course, state, action, next_state, reward).

    next_state and reward follow the post's rules. Lambdas abbreviate the five as c, s, a, n, r.
    """

    class CourseWithRule(Course):
        def step(self, state, action):
            return rule(self, state, action, *super().step(state, action))

    return CourseWithRule(text)


def enumerate_transitions(course):
    """Yield each (state, action, next_state, reward) reachable from a start, breadth-first."""
    states, visited = list(course.starts), set(course.starts)
    for state in states:
        for action in course.get_valid_actions(state):
            next_state, reward = course.step(state, action)
            yield state, action, next_state, reward
            if next_state not in visited and not course.is_goal(next_state):
                visited.add(next_state)
                states.append(next_state)
