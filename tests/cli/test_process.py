"""The command line as a process of its own."""

import signal
import subprocess
import sys

import pytest

# A command that is inside compiled code, where Python cannot act on a signal, as it writes a file.
STUCK = """
import hashlib, sys
from sdeclass.cli import process
from sdeclass.storage import atomic_write

def run(arguments):
    with atomic_write(arguments[0]):
        print("writing", flush=True)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

process.run = run
process.main()
"""


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_help_imports_nothing_heavy():
    with start("-X", "importtime", "-m", "sdeclass", "--help") as process:
        out, imports = process.communicate()
    assert "predict" in out
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "polars", "rich", "sklearn", "jax"}


def test_a_closed_pipe_is_no_error_message():
    with start("-m", "sdeclass", "simulate", "rotation") as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupt_in_compiled_code_leaves_no_file(tmp_path):
    with start("-c", STUCK, str(tmp_path / "out.csv")) as process:
        try:
            assert process.stdout.readline() == "writing\n"
            assert len(list(tmp_path.iterdir())) == 1
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert process.stderr.read() == ""
    assert not list(tmp_path.iterdir())
