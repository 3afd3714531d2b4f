"""Time `sdeclass --help` against importing NumPy, and how soon Ctrl-C ends each command.

python benchmarks/command_line.py
"""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SDECLASS = [sys.executable, "-m", "sdeclass"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LONG_COMMANDS = [
    "simulate double-layer-10 --per-class 5000 -o out",
    "fit large.csv -o out",
    "fit large.csv --method paper -o out",
    "evaluate large.csv -o out",
    "predict model.sde large.csv -o out",
    "report large.csv -o out",
]
WAITS = (0.3, 2.0, 4.0)


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, **QUIET)
    return time.perf_counter() - start


def seconds_to_stop(command, wait, folder):
    """None if the command finished before it could be interrupted."""
    before = set(folder.iterdir())
    with subprocess.Popen(SDECLASS + command.split(), cwd=folder, **QUIET) as process:
        time.sleep(wait)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        status = process.wait()
    if status == 0:
        (folder / "out").unlink()
        return None
    if status not in (130, -signal.SIGINT) or set(folder.iterdir()) != before:
        sys.exit(
            f"'{command}' ended with status {status}, leaving {set(folder.iterdir()) - before}"
        )
    return time.perf_counter() - start


def main():
    runs = [
        (seconds([*SDECLASS, "--help"]), seconds([sys.executable, "-c", "import numpy"]))
        for _ in range(10)
    ]
    ours, numpy = map(min, zip(*runs, strict=True))
    print(f"--help: {ours:.3f} s; import numpy: {numpy:.3f} s; ratio {ours / numpy:.2f}\n")
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            "simulate ring --per-class 3000 -o large.csv",
            "simulate ring --per-class 20 -o small.csv",
            "fit small.csv -o model.sde",
        ):
            subprocess.run(SDECLASS + command.split(), cwd=folder, check=True, **QUIET)
        print("| Command | Interrupts | Slowest stop (s) |\n|---|---|---|")
        for command in LONG_COMMANDS:
            stops = [s for wait in WAITS if (s := seconds_to_stop(command, wait, Path(folder)))]
            print(f"| `{command}` | {len(stops)} | {max(stops):.2f} |", flush=True)


if __name__ == "__main__":
    main()
