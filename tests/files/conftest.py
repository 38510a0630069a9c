import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes exactly as given, and returns the path."""

    def write(content, name="p.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a few thousand rows a long file."""
    monkeypatch.setattr("logloss.sources.tables.table.BATCH_CELLS", 1000)
