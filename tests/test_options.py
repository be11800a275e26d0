import os
import re

import pytest

from tests.helpers import EPSILON, METHODS, get_script_stdout, run_script


def get_error_message(*args, **options):
    result = run_script("on", *args, **options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        *(("--seed", text) for text in ("-1", "4294967296", "x")),
        *(("--episodes", text) for text in ("0", "-5", "1.5")),
        *(("--epsilon", text) for text in ("0", "1.5", "nan")),
        ("--report-every", "0"),
    ],
)
def test_invalid_option_value_is_rejected(flag, text):
    message = get_error_message(flag, text)
    assert flag in message and text in message


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"S.G\n.x.", "line 2, column 2: found 'x'"),
        ("S.G".encode("utf-16"), "line 1, column 1: not UTF-8"),
        (b"S.G\r\n..\xb7", "line 2, column 3: not UTF-8"),
        pytest.param(b"SG" + b"o" * 999_999, "over 1 MB", id="too large"),
    ],
)
def test_invalid_file_is_rejected_before_training(course_file, data, cause):
    course_file.write_bytes(data)
    message = get_error_message("--course", 1, "--course", course_file)
    assert str(course_file) in message and cause in message


def test_missing_file_and_directory_are_rejected(tmp_path):
    assert "no-file: No such file" in get_error_message("--course", "no-file")
    # On Windows, this name is invalid.
    assert "error: no\\nfile: " in get_error_message("--course", "no\nfile")
    assert str(tmp_path) in get_error_message("--course", tmp_path)


@pytest.mark.skipif(not os.path.exists("/dev/zero"), reason="needs /dev/zero")
def test_infinite_file_is_rejected():
    assert "over 1 MB" in get_error_message("--course", "/dev/zero")


def test_courses_run_in_order_and_the_last_episode_gets_a_report(course_file):
    course_file.write_bytes(b"\xef\xbb\xbfS.G\r\n")
    args = ["--course", course_file.name, "--course", 2, "--episodes", 5, "--report-every", 2]
    text = get_script_stdout("off", "--seed", 0, *args, cwd=course_file.parent)
    headings = re.findall(r"^-{20,}\n([^-].*)\n-{20,}$", text, re.M)
    assert headings == ["track.txt", "[2]", "[4]", "[5]", "コース2", "[2]", "[4]", "[5]"]


def test_unseeded_run_prints_a_seed_that_reproduces_it(course_file):
    args = ["--course", course_file, "--episodes", 20, "--report-every", 1]
    first_run = run_script("on", *args)
    second_run = run_script("on", *args, "--seed", re.search(r"--seed (\d+)", first_run.stderr)[1])
    assert "<start" in first_run.stdout
    assert (second_run.stdout, second_run.stderr) == (first_run.stdout, "")


@pytest.mark.parametrize("method", METHODS)
def test_help_shows_each_default_and_two_examples(method):
    text = " ".join(get_script_stdout(method, "--help").split())
    for default in "1, then 2", 100000, 10000, EPSILON[method]:
        assert f"(default: {default})" in text
    assert text.split("examples:")[1].count(f"{method}_policy_mc.py") == 2


def test_help_lists_the_characters_of_a_course():
    legend = "S (start), . (road), o (off the course) and G (goal)"
    assert f"characters:\n  {legend}\n" in get_script_stdout("on", "--help")
