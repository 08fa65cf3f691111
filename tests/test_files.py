import errno
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from banditcert.core.files import atomic


def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("earlier")

    def write():
        with atomic(path) as scratch:
            scratch.write_text("half of the n")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("table.csv", "earlier")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_process_that_is_told_to_stop_leaves_the_earlier_file_and_nothing_else(tmp_path, number):
    (path := tmp_path / "table.csv").write_text("earlier")
    code = f"""
import signal
from banditcert.core.files import atomic
signal.signal({number}, signal.SIG_DFL)  # nohup ignores SIGHUP
with atomic("table.csv") as scratch:
    scratch.write_text("half of the n")
    signal.raise_signal({number})
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -number
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_programs_own_handler_stays_and_any_thread_may_write(tmp_path):
    def write(name):
        with atomic(tmp_path / name) as scratch:
            scratch.write_text("whole")
            return signal.getsignal(signal.SIGTERM)

    earlier = signal.signal(signal.SIGTERM, print)
    try:
        assert write("main.csv") is signal.getsignal(signal.SIGTERM) is print
    finally:
        signal.signal(signal.SIGTERM, earlier)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, "thread.csv").result()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole", "whole"]
