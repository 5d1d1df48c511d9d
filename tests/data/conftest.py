import pytest

from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it, with table flags as keywords."""

    def read(content, name="table.csv", *, variables=None, remembered=None, keep=(), **flags):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = TableOptions(**flags)
        return read_table(path, options, variables=variables, remembered=remembered, keep=keep)

    return read
