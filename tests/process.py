"""A subprocess whose stdout is read line by line, and which is killed when its with block exits."""

import subprocess
from tempfile import TemporaryFile


class ProcessError(Exception):
    """The process exited with a nonzero status. The message includes its stderr."""


class StreamingProcess:
    def __init__(self, name, command, directory=None, stdin_text=""):
        self._name = name
        self._stderr = TemporaryFile()  # a pipe could fill, and block the process
        with TemporaryFile() as stdin:
            stdin.write(stdin_text.encode("utf-8"))
            stdin.seek(0)
            streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": self._stderr}
            text_options = {"encoding": "utf-8", "errors": "backslashreplace"}
            self._process = subprocess.Popen(command, cwd=directory, **streams, **text_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._stderr, self._process:
            self._process.kill()

    def __iter__(self):
        yield from self._process.stdout
        self._process.wait()
        self.check_exit_status()

    def check_exit_status(self):
        if status := self._process.poll():
            self._stderr.seek(0)
            stderr_text = self._stderr.read().decode("utf-8", "backslashreplace")
            raise ProcessError(f"the {self._name} failed with status {status}:\n{stderr_text}")
