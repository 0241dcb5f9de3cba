"""The `skep` program, which is in the same native library as the module."""

import signal
import sys

from skepdb import _native


def main() -> int:
    # The program handles Ctrl-C itself. Python's handler would raise an exception afterwards.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    name = "skep" if sys.argv[0].endswith("__main__.py") else sys.argv[0]
    return _native.run_program([name, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
