"""The `onnx2rv` command, which becomes the program that lies in this package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the program would take that for the wish of whoever started it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = str(Path(__file__).with_name("onnx2rv"))
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
