"""python -m tests.compare: runs comparison.py, and reserves status 1 for a difference."""

import sys
import traceback
from contextlib import suppress


def main(args=None):
    try:
        from tests.comparison import run_comparison  # imports the port, which can raise

        is_equal = run_comparison(args)
    except SystemExit as exit_request:  # its message is already printed
        sys.exit(2 if exit_request.code == 1 else exit_request.code)
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
        sys.exit(2)
    sys.exit(0 if is_equal else 1)


if __name__ == "__main__":
    main()
