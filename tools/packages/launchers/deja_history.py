"""The command `deja-history`, which runs `deja`. `uvx` and `pipx run` look for a command named like the package."""

import os
import signal
import subprocess
import sys
from importlib import metadata


def main() -> None:
    # Only the installer's record tells where the binary went: that differs with `--user` and `--prefix`.
    files = metadata.files("deja-history") or []
    binary = next((it for it in files if it.name in ("deja", "deja.exe") and "share" not in it.parts), None)
    if binary is None:
        sys.exit("error: the package deja-history has lost its binary\nhint: install it again")
    command = [os.path.normpath(str(binary.locate())), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows has no exec. Its console sends Ctrl-C to deja too, which decides whether to end.
        signal.signal(signal.SIGINT, lambda _number, _frame: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
