import subprocess
import sys
import time

import pytest

from sdeclass.cli.process import run

SMALL = ["table-1", "--methods", "spline", "--sizes", "30", "--repetitions", "2", "--jobs", "1"]


def test_a_killed_command_resumes_and_gives_the_same_table(tmp_path, capsys):
    command = [sys.executable, "-c", "from sdeclass.cli import main; main()", "study", *SMALL]
    with subprocess.Popen([*command, "-o", tmp_path / "killed"]) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/cells/*.json")):
            time.sleep(0.01)
        process.kill()
    n_done = len(list(tmp_path.glob("killed/cells/*.json")))
    assert 0 < n_done < 8
    assert run(["study", *SMALL, "-o", str(tmp_path / "killed")]) == 0
    resumed = capsys.readouterr()
    assert f"Computed {8 - n_done} cells and found {n_done} done" in resumed.err
    assert run(["study", *SMALL, "--full", "-o", str(tmp_path / "whole")]) == 0
    whole = capsys.readouterr()
    assert whole.err.startswith("Estimated time for all 8 cells")
    assert whole.out == resumed.out
    assert "cosine-2.5  spline" in whole.out
    assert len({path.read_bytes() for path in tmp_path.glob("*/summary.csv")}) == 1
    assert (tmp_path / "whole" / "figure.png").exists()


def test_failed_cells_are_listed_and_the_status_says_so(tmp_path, capsys):
    file = tmp_path / "own.toml"
    file.write_text(
        'problems = ["rotation", "cosine"]\nmethods = ["spline"]\nsizes = [9]\n'
        "repetitions = 1\ntest_size = 9"
    )
    assert run(["study", str(file), "--jobs", "1", "-o", str(tmp_path / "out")]) == 1
    said = capsys.readouterr()
    assert "spline on rotation, N = 9, repetition 0" in said.err
    assert "cosine" in said.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table-2"], "no study named 'table-2'"),
        (["missing.toml"], "Cannot read missing.toml"),
        (["own.toml", "--full"], "--full is for the named studies"),
        (["table-1", "--sizes", "10,many"], "sizes must be"),
        (["table-1", "--methods", "forest"], "'forest' is not a method"),
    ],
)
def test_mistakes_are_one_plain_message(tmp_path, capsys, arguments, message):
    assert run(["study", *arguments, "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
