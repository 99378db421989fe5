"""Interruptions, failed writes and closed pipes leave nothing behind."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from derive.errors import BadInput, Undecided
from lossproof import worker
from lossproof.files import write_files

COMMAND = [sys.executable, "-P", "-m", "lossproof"]


def test_its_own_file_is_replaced_and_an_edited_one_is_not(tmp_path):
    path = tmp_path / "a.txt"
    write_files({path: "first"})
    write_files({path: "second"})
    path.write_text("second, edited")
    with pytest.raises(BadInput, match="edited since"):
        write_files({path: "third"})
    assert path.read_text() == "second, edited"
    write_files({path: "third"}, force=True)
    assert path.read_text() == "third"


def test_one_failed_write_undoes_the_others(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="cannot write"):
        write_files({tmp_path / "a": "a", tmp_path / "file/b": "b"})
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_files({tmp_path / "link": "text"})
    assert (tmp_path / "target").read_text() == "text"


def test_a_worker_is_stopped_at_its_time_limit():
    with pytest.raises(Undecided, match="time limit of 1 seconds"):
        worker.run("timeit:timeit", "pass", "while True: pass", seconds=1)


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "losses"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.stderr == b""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_file_and_no_process(tmp_path, how, monkeypatch):
    monkeypatch.setenv("LOSSPROOF_CACHE", str(tmp_path / "cache"))
    command = [*COMMAND, "build", "probit", "-o", tmp_path / "out"]
    heeded = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeded) as build:
        assert build.stderr.readline()
        build.send_signal(how)
        # The workers share this pipe, so it ends only when all of them have.
        assert "Traceback" not in build.communicate(timeout=60)[1]
    assert build.returncode != 0
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_two_builds_at_once_both_succeed(tmp_path, monkeypatch):
    monkeypatch.setenv("LOSSPROOF_CACHE", str(tmp_path / "cache"))
    command = [*COMMAND, "build", "squared", "-o", tmp_path / "out"]
    builds = [subprocess.Popen(command) for _ in range(2)]
    assert [build.wait() for build in builds] == [0, 0]
    assert len(list((tmp_path / "out").iterdir())) == 6
