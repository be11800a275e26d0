"""A script's standard streams and exit status: UTF-8 output, error messages and interrupts."""

from __future__ import annotations

import errno
import os
import sys
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, NoReturn, cast

from experiment.episode import EpisodeTooLong

# ECONNRESET is from a socket, which ksh uses for a pipe. Windows reports a closed pipe as EINVAL.
CLOSED_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL if os.name == "nt" else errno.ECONNRESET)


def escape_control_characters(text: str) -> str:
    """Replace control characters in text with escape sequences, so that it prints as one line."""
    categories = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in categories else c for c in text)


def print_stderr(message: str, end: str = "\n") -> None:
    """Print message to stderr. A write error is ignored, so that it cannot end the run."""
    try:
        if sys.stderr:  # with file=None, print would use stdout
            print(escape_control_characters(message), end=end, file=sys.stderr, flush=True)
    except (OSError, ValueError):
        sys.stderr = None  # otherwise the flush at exit fails too, and sets status 120


def exit_with_error(message: str, status: int) -> NoReturn:
    print_stderr(f"error: {message}")
    sys.exit(status)


def run_as_command(main: Callable[[list[str] | None], Any]) -> Callable[..., Any]:
    """Decorate main: use UTF-8, and turn an output error or EpisodeTooLong into an exit status."""

    @wraps(main)
    def run_main(args: list[str] | None = None) -> Any:
        for stream in sys.stdout, sys.stderr:
            with suppress(AttributeError, OSError, ValueError):  # not a file, as in IDLE, or closed
                cast(Any, stream).reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            try:
                result = main(args)
            except BaseException as main_error:
                _write_stdout_or_exit(main_error)
                raise
            _write_stdout_or_exit(None)
            return result
        except KeyboardInterrupt:
            sys.excepthook = partial(_suppress_traceback, sys.excepthook)
            raise  # Python then exits by SIGINT, but IDLE or a notebook ends only this call
        except EpisodeTooLong as error:
            exit_with_error(str(error), 1)

    return run_main


def _write_stdout_or_exit(main_error: BaseException | None) -> None:
    """Flush stdout. If that fails, exit with 141 for a closed pipe, or else with 1.

    If main_error is an Exception other than that failure, return, so that it can propagate.
    """
    try:
        # An OSError can be from stdout or from the user's own I/O, and errno does not say which.
        # The newline tests stdout, since a flush with nothing to write cannot fail.
        print(end="\n" if isinstance(main_error, OSError) else "", flush=True)
    except OSError as error:
        with suppress(OSError, AttributeError):
            sys.stdout.close()  # otherwise the flush at exit fails too, and sets status 120
        is_closed_pipe = error.errno in CLOSED_PIPE_ERRNOS  # the reader, such as head, has exited
        same_errnos = CLOSED_PIPE_ERRNOS if is_closed_pipe else (error.errno,)
        is_same_failure = isinstance(main_error, OSError) and main_error.errno in same_errnos
        if isinstance(main_error, Exception) and not is_same_failure:
            return
        if is_closed_pipe:
            sys.exit(141)
        exit_with_error(f"cannot write the output: {error.strerror or error}", 1)


def _suppress_traceback(
    previous_hook: Callable[..., Any], exception_type: type, *hook_args: Any
) -> None:
    """A one-time sys.excepthook that prints no traceback for KeyboardInterrupt."""
    sys.excepthook = previous_hook
    if exception_type is not KeyboardInterrupt:
        previous_hook(exception_type, *hook_args)
