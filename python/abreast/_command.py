"""Starts the `abreast` command, which lies in the package beside the library that it uses."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("abreast")
    if not program.exists():
        sys.exit("abreast: this package was built without its command; install libcli11-dev and build it again")
    # Python ignores this, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["abreast", *sys.argv[1:]])
