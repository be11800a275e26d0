"""A pseudo-terminal for the tests."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.helpers import ROOT

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def run_in_terminal(*args):
    """Run Python with args in a pseudo-terminal. Return the raw output and the final screen."""
    master_fd, slave_fd = os.openpty()
    command = [sys.executable, *map(str, args)]
    with subprocess.Popen(command, cwd=ROOT, stdout=slave_fd, stderr=slave_fd):
        os.close(slave_fd)
        raw_output = b""
        with suppress(OSError):  # Linux raises EIO once the child's end is closed
            while chunk := os.read(master_fd, 4096):
                raw_output += chunk
    os.close(master_fd)

    screen_lines = []
    for line in raw_output.decode().split("\r\n"):
        visible_text = ""
        for part in line.split("\r"):
            visible_text = part + visible_text[len(part) :]
        screen_lines.append(visible_text.rstrip())
    return raw_output.decode(), "\n".join(screen_lines)
