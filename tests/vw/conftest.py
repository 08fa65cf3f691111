import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, or one JSON object a line, and return the file."""

    def write(content, name="log.vw"):
        text = content if isinstance(content, str) else "".join(json.dumps(each) + "\n" for each in content)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write
