from course import Course
from policy import Policy
from racetrack import rand, sample, srand


def test_initial_action_is_sampled_once_on_first_access():
    course = Course("S.G")
    srand(3)
    action, next_number = sample(course.get_valid_actions("0,0,0,0")), rand()
    srand(3)
    policy = Policy(course)
    policy.set("1,0,1,0", "0,0")
    assert policy.get("1,0,1,0") == "0,0"
    assert [policy.get("0,0,0,0") for _ in range(3)] == [action] * 3
    assert rand() == next_number
