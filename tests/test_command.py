"""The scripts in each environment: locales, pipes, signals, terminals, IDLE and notebooks."""

import errno
import io
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

import off_policy_mc
from experiment.command import escape_control_characters
from tests.helpers import (
    METHODS,
    ROOT,
    build_script_command,
    edit_file,
    get_script_stdout,
    run_python,
    run_script,
)
from tests.record import SHORT_ARGS, read_short_trace
from tests.terminal import requires_posix, run_in_terminal

# As in a user's shell, where Python buffers a pipe.
SCRIPT_ENV = {name: text for name, text in os.environ.items() if name != "PYTHONUNBUFFERED"}


@contextmanager
def start_script(*args, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = build_script_command("off", "--seed", 1, *args)
    with subprocess.Popen(command, env=SCRIPT_ENV, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_stdout_is_utf8_in_any_locale():
    env = {**os.environ, "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    stdout = get_script_stdout("on", "--seed", 0, "--course", 1, "--episodes", 1, env=env)
    assert "コース1\n" in stdout


def test_stderr_is_utf8_under_a_japanese_code_page():
    env = {**os.environ, "PYTHONIOENCODING": "cp932"}
    result = run_script("on", "--course", "コース.txt", env=env)
    assert result.stderr.startswith("error: コース.txt: ")


@pytest.mark.parametrize("method", METHODS)
def test_no_warnings(method):
    result = run_python("-W", "error", "-X", "dev", *build_script_command(method, *SHORT_ARGS)[1:])
    assert (result.stdout, result.stderr) == (read_short_trace(method), "")


def test_control_characters_are_escaped():
    escaped = escape_control_characters("コース\u3000a\x1b[2J\n\udcff")
    assert escaped == "コース\u3000a\\x1b[2J\\n\\udcff"


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def stdout_buffering(request, monkeypatch):
    monkeypatch.setitem(SCRIPT_ENV, "PYTHONUNBUFFERED", request.param)  # "1" is python -u


@pytest.mark.parametrize("flags", [[], ["--totals-only"], ["--summary"]])
def test_closed_pipe_exits_141_silently(monkeypatch, stdout_buffering, flags):
    monkeypatch.setitem(SCRIPT_ENV, "PYTHONDEVMODE", "1")  # shows errors in a stream's finaliser
    with start_script(*flags) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's SOCK_SEQPACKET")
@pytest.mark.parametrize("length", [1, 150_000], ids=["fits the buffer", "exceeds the buffer"])
def test_reset_socket_exits_141_silently(stdout_buffering, length):
    # A reader that leaves data unread resets the socket. SOCK_STREAM reports that only to a write
    # that is already blocked, but SOCK_SEQPACKET reports it to the next write, so there is no race.
    reader, writer = socket.socketpair(type=socket.SOCK_SEQPACKET)
    code = f"""if True:
        from experiment.command import run_as_command
        run_as_command(lambda args: print(end="x" * {length}))()
    """
    with writer:
        writer.send(b"unread")
        reader.close()
        streams = {"stdout": writer, "stderr": subprocess.PIPE}
        result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=SCRIPT_ENV, **streams)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("flags", [[], ["--totals-only"], ["--summary"], ["--draw"]])
def test_run_without_stdout_is_silent(course_file, flags):
    args = ["--seed=1", "--course", str(course_file), "--episodes=10", *flags]
    code = f"import sys, on_policy_mc; sys.stdout = None; on_policy_mc.main({args})"  # as with >&-
    result = run_python("-c", code, cwd=ROOT)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@requires_posix
def test_report_is_flushed_to_a_pipe_and_sigint_terminates_the_run():
    # A background job ignores SIGINT.
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    args = "--summary", "--course", 1, "--episodes", 200_000
    with start_script(*args, preexec_fn=reset_sigint) as process:
        assert [process.stdout.readline() for _ in range(4)][-1].split()[0] == b"10000"
        process.send_signal(signal.SIGINT)  # the whole output would fit in one buffer
        assert (process.wait(), process.stderr.read()) == (-signal.SIGINT, b"")
        assert b"200000" not in process.stdout.read()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_exits_1(stdout_buffering):
    with open("/dev/full", "wb") as full_device, start_script(stdout=full_device) as process:
        assert process.wait() == 1
        assert re.fullmatch(rb"error: cannot write the output: .*\n", process.stderr.read())


@requires_posix
def test_read_only_stdout_exits_1(stdout_buffering, course_file):
    with open(course_file, "rb") as read_only, start_script(stdout=read_only) as process:
        assert process.wait() == 1
        assert process.stderr.read() == b"error: cannot write the output: Bad file descriptor\n"


@requires_posix
def test_read_only_stdout_does_not_hide_an_exception_in_main():
    code = """if True:
        import os
        from experiment.command import run_as_command
        os.dup2(os.open("README.md", os.O_RDONLY), 1)
        run_as_command(lambda args: open("rewards.txt"))()
    """
    result = run_python("-c", code, cwd=ROOT, env=SCRIPT_ENV)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("FileNotFoundError: ")


def test_stdout_error_without_an_errno_exits_1():
    code = """if True:
        import sys, on_policy_mc
        sys.stdout = open("README.md")
        on_policy_mc.main(["--seed=1"])
    """
    result = run_python("-c", code, cwd=ROOT)
    assert result.returncode == 1
    assert result.stderr == "error: cannot write the output: not writable\n"


def test_step_limit_exits_1_and_keeps_earlier_output(project_copy, course_file):
    edit_file(
        project_copy / "experiment" / "episode.py", "MAX_STEPS = 10_000_000", "MAX_STEPS = 1000"
    )
    course_file.write_text("SG")  # with seed 9, the initial policy reaches this goal
    args = ["--course", course_file, "--course", 1, "--episodes", 1, "--epsilon", 1e-9]
    result = run_python("on_policy_mc.py", "--seed", 9, *args, cwd=project_copy)
    assert result.returncode == 1 and "total rewards: -1\n" in result.stdout
    assert re.fullmatch(r"error: .* 1,000 steps.*another seed or a larger epsilon\n", result.stderr)


def test_missing_file_in_a_rule_is_not_reported_as_an_output_error(project_copy):
    edit_file(project_copy / "course.py", "reward = -5", "reward = open('rewards.txt')")
    result = run_python("on_policy_mc.py", "--seed=1", cwd=project_copy)
    assert "FileNotFoundError" in result.stderr and "rewards.txt" in result.stderr


@pytest.mark.parametrize("method", METHODS)
def test_write_to_a_read_only_file_in_a_rule_prints_a_traceback(project_copy, method):
    (project_copy / "log.txt").touch()
    edit_file(project_copy / "course.py", "reward = -5", "print(1, file=open('log.txt'))")
    result = run_python(f"{method}_policy_mc.py", "--seed=1", cwd=project_copy)
    assert result.returncode == 1 and "コース1" in result.stdout
    assert result.stderr.startswith("Traceback")
    assert result.stderr.endswith("io.UnsupportedOperation: not writable\n")


def run_main_with_failing_rule(monkeypatch, error):
    def raise_error(self, state, action):
        raise error

    monkeypatch.setattr("course.Course.step", raise_error)
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    off_policy_mc.main(["--seed=1"])


USER_IO_ERRORS = {
    "not writable": io.UnsupportedOperation("not writable"),
    "as pandas": OSError("Cannot save file into a non-existent directory: 'results'"),
    "as NumPy": FileNotFoundError("rewards.txt not found."),
    "timeout": TimeoutError(errno.ETIMEDOUT, "Connection timed out"),
    "connection": ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused"),
    "named file": OSError(errno.ENOSPC, "No space left on device", "log.txt"),
    **{  # errnos that a write to stdout can also give
        name: OSError(getattr(errno, name), name)
        for name in ("EPIPE", "ECONNRESET", "EINVAL", "ENOSPC", "EAGAIN", "EBADF")
    },
}


@pytest.mark.parametrize("error", USER_IO_ERRORS.values(), ids=USER_IO_ERRORS)
def test_io_error_in_a_rule_propagates_and_stdout_stays_open(monkeypatch, error):
    with pytest.raises(OSError) as exception_info:
        run_main_with_failing_rule(monkeypatch, error)
    assert exception_info.value is error and not sys.stdout.closed


def run_rule_that_closes_the_pipe(method, statement):
    """Run a script whose step closes the read end of stdout's pipe, then executes statement."""
    code = f"""if True:
        import os, course, {method}_policy_mc
        from experiment.episode import EpisodeTooLong
        read_fd, write_fd = os.pipe()
        os.dup2(write_fd, 1)
        def step(self, state, action):
            os.close(read_fd)
            {statement}
        course.Course.step = step
        {method}_policy_mc.main(["--seed=1"])
    """
    return run_python("-c", code, cwd=ROOT, env=SCRIPT_ENV)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("statement", "exception_name"),
    [("open('rewards.txt')", "FileNotFoundError"), ("print(state); undefined_name", "NameError")],
)
def test_closed_pipe_does_not_hide_an_exception_in_a_rule(method, statement, exception_name):
    result = run_rule_that_closes_the_pipe(method, statement)
    assert result.returncode == 1 and result.stderr.count("Traceback") == 1
    assert result.stderr.splitlines()[-1].startswith(f"{exception_name}: ")


def test_closed_pipe_does_not_hide_the_step_limit():
    result = run_rule_that_closes_the_pipe("on", "print(state); raise EpisodeTooLong('no goal')")
    assert (result.returncode, result.stderr) == (1, "error: no goal\n")


@pytest.mark.parametrize("exception", ["KeyboardInterrupt", "SystemExit(3)"])
def test_closed_pipe_takes_precedence_over_an_exit_request(exception):
    result = run_rule_that_closes_the_pipe("on", f"print(state); raise {exception}")
    assert (result.returncode, result.stderr) == (141, "")


LONG_ARGS = ["--course", "1", "--episodes", "20000", "--totals-only"]


@pytest.fixture(scope="module")
def expected_stdout():
    result = run_script("off", "--seed", 1, *LONG_ARGS)
    assert "[20000]" in result.stdout and result.stderr == ""
    return result.stdout


@requires_posix
def test_progress_is_shown_on_a_terminal_and_erased(expected_stdout):
    raw_output, screen = run_in_terminal("off_policy_mc.py", "--seed", 1, *LONG_ARGS)
    assert re.search(r"コース1: [\d,]+ of 20,000 episodes, about \d+ s left", raw_output)
    assert screen == expected_stdout


@requires_posix
def test_search_status_is_shown_on_a_terminal(course_file):
    args = "--seed", 1, "--course", course_file, "--episodes", 5, "--summary"
    raw_output, screen = run_in_terminal("on_policy_mc.py", *args)
    assert "searching for the optimum" in raw_output and screen == get_script_stdout("on", *args)


@requires_posix
def test_sighup_terminates_the_run():
    reset_sighup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # nohup ignores SIGHUP
    with start_script("--episodes", 100_000_000, preexec_fn=reset_sighup) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        assert process.wait(timeout=60) == -signal.SIGHUP


@requires_posix
@pytest.mark.parametrize("nohup", [False, True], ids=["disown", "nohup"])
def test_detached_run_completes_after_its_terminal_closes(expected_stdout, nohup):
    master_fd, slave_fd = os.openpty()
    ignore_sighup = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN) if nohup else None
    with start_script(*LONG_ARGS, stderr=slave_fd, preexec_fn=ignore_sighup) as process:
        os.close(slave_fd)
        os.read(master_fd, 1)  # wait for the progress line
        os.close(master_fd)
        if nohup:
            process.send_signal(signal.SIGHUP)  # as a shell does to its jobs
        assert (process.stdout.read().decode(), process.wait()) == (expected_stdout, 0)


@requires_posix
def test_stdout_needs_only_write_and_flush(expected_stdout):
    code = f"""if True:
        import sys, off_policy_mc
        class Tee:
            write, flush = sys.stdout.write, sys.stdout.flush
        sys.stdout = Tee()
        off_policy_mc.main(["--seed=1", *{LONG_ARGS}])
    """
    raw_output, screen = run_in_terminal("-c", code)
    assert "of 20,000 episodes" in raw_output and screen == expected_stdout


def test_stderr_can_be_the_null_device(expected_stdout):
    # On Windows, isatty is true for the null device.
    with start_script(*LONG_ARGS, stderr=subprocess.DEVNULL) as process:
        lines = process.stdout.read().decode().splitlines()
        assert (lines, process.wait()) == (expected_stdout.splitlines(), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "2</dev/null"])
def test_unwritable_stderr_affects_neither_stdout_nor_status(course_file, redirection):
    def run_in_shell(*args):
        command = ["sh", "-c", f'"$@" {redirection}', "sh", *build_script_command("on", *args)]
        return subprocess.run(command, env=SCRIPT_ENV, capture_output=True, encoding="utf-8")

    result = run_in_shell("--course", course_file, "--episodes", 5, "--summary")  # prints a seed
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 4)
    result = run_in_shell("--episodes", 0)
    assert (result.returncode, result.stdout) == (2, "")


class IdleStream(io.StringIO):
    """Like IDLE's streams: isatty is true, but there is no fileno."""

    def isatty(self):
        return True


def test_idle_gets_stdout_and_no_progress(monkeypatch):
    monkeypatch.setattr(sys, "stdout", IdleStream())
    monkeypatch.setattr(sys, "stderr", IdleStream())
    off_policy_mc.main(SHORT_ARGS)
    assert (sys.stdout.getvalue(), sys.stderr.getvalue()) == (read_short_trace("off"), "")


def test_main_accepts_an_argument_list_in_any_thread(capsys):
    with ThreadPoolExecutor() as pool:
        pool.submit(off_policy_mc.main, SHORT_ARGS).result()
    assert capsys.readouterr().out == read_short_trace("off")


def test_main_ignores_jupyter_kernel_arguments(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["ipykernel_launcher.py", "-f", "kernel.json"])
    monkeypatch.setattr("experiment.options.Options.iter_batches", lambda self: [])
    off_policy_mc.main()
    assert "コース2" in capsys.readouterr().out


def test_interrupt_propagates_and_later_tracebacks_are_printed():
    code = """if True:
        import signal, off_policy_mc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        off_policy_mc.rand = lambda: signal.raise_signal(signal.SIGINT)
        try:
            off_policy_mc.main(["--seed=1"])
        except KeyboardInterrupt:
            raise ValueError("still running") from None
    """
    assert run_python("-c", code, cwd=ROOT).stderr.endswith("ValueError: still running\n")
