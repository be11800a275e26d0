"""Running and editing the scripts, for the tests and the benchmarks."""

import shutil
import subprocess
import sys
from pathlib import Path

import off_policy_mc
import on_policy_mc

ROOT = Path(__file__).resolve().parent.parent
DATA_DIRECTORY = ROOT / "tests" / "data"
# A parameter named method is one of these keys. A learner is an instance of one of these classes.
METHODS = {
    "on": on_policy_mc.OnPolicyMonteCarloMethod,
    "off": off_policy_mc.OffPolicyMonteCarloMethod,
}
EPSILON = {"on": 0.4, "off": 0.1}  # the effective epsilon of each of the post's scripts


def build_script_command(method, *args, root=ROOT):
    return [sys.executable, str(root / f"{method}_policy_mc.py"), *map(str, args)]


def run_python(*args, **options):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)


def run_script(method, *args, root=ROOT, **options):
    return run_python(*build_script_command(method, *args, root=root)[1:], **options)


def get_script_stdout(method, *args, **options):
    result = run_script(method, *args, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def edit_file(path, old, new):
    """Replace old, which must occur exactly once in the file at path, with new."""
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1, f"{path.name} has {text.count(old)} occurrences of {old!r}"
    path.write_bytes(text.replace(old, new).encode("utf-8"))


def copy_project(directory):
    """Copy the source and the tests to directory, where they can be edited."""
    for name in "experiment", "tests":
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.glob("*.py"):
        shutil.copyfile(path, directory / path.name)
    return directory
