import errno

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
