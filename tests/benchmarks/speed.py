"""Run the Ruby and the port in turn with one seed; compare their output, CPU time and memory.

python -m tests.benchmarks.speed RUBY
"""

import argparse
import os
import platform
import resource
import subprocess
import sys
from statistics import median

from tests.helpers import METHODS, build_script_command
from tests.ruby import SOURCE_HELP, build_seeded_args, find_ruby, locate_listings

MAX_OUTPUT_BYTES = 10_000_000  # in a cycle, the on-policy Ruby prints for ever
MAX_CPU_SECONDS = 400  # in a cycle, the off-policy Ruby never exits


def limit_cpu_time():
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def measure_command(command, directory):
    """Return command's stdout, CPU time in seconds and peak memory in megabytes."""
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, preexec_fn=limit_cpu_time
    )
    with process.stdout:
        text = process.stdout.read(MAX_OUTPUT_BYTES)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed. The Ruby hangs on some seeds: 0, 1, 3, 5 and 42 end.")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return text, usage.ru_utime + usage.ru_stime, megabytes


def run_benchmark(interpreter, directory, seeds):
    version = subprocess.check_output([interpreter, "--yjit", "-v"], text=True).strip()
    print(f"{version}\n{platform.python_implementation()} {platform.python_version()}")
    for method in METHODS:
        ratios = []
        for seed in seeds:
            ruby_command = [interpreter, "--yjit", *build_seeded_args(method, seed)]
            port_command = build_script_command(
                method, "--seed", seed, *(["--totals-only"] if method == "off" else [])
            )
            expected, ruby_time, ruby_memory = measure_command(ruby_command, directory)
            actual, port_time, port_memory = measure_command(port_command, directory)
            if actual != expected:
                sys.exit(f"{method}-policy, seed {seed}: the outputs differ")
            ratios.append(ruby_time / port_time)
            print(
                f"{method}-policy, seed {seed}: same output; "
                f"Ruby {ruby_time:.1f} s, {ruby_memory:.0f} MB; "
                f"port {port_time:.1f} s, {port_memory:.0f} MB; {ratios[-1]:.1f} times",
                flush=True,
            )
        print(f"{method}-policy: median {median(ratios):.1f} times the Ruby's speed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", metavar="RUBY", help=SOURCE_HELP)
    parser.add_argument("--ruby", default="ruby", help="a Ruby with YJIT (default: ruby)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 3, 5], help="(default: 0 3 5)")
    options = parser.parse_args()
    with locate_listings(options.source) as directory:
        run_benchmark(find_ruby(options.ruby), directory, options.seeds)


if __name__ == "__main__":
    main()
