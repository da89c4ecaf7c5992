import pytest

from netvet.series.load import load_series


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    """No test reaches a real service, the user's cache or their git configuration."""
    monkeypatch.setenv("NETVET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NETVET_LORE_URL", "unset")
    monkeypatch.setenv("NETVET_PATCHWORK_URL", "unset")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(tmp_path):
    """Loads text or bytes as one file."""

    def load(*pieces, **options):
        data = b"".join(one if isinstance(one, bytes) else one.encode() for one in pieces)
        (tmp_path / "input").write_bytes(data)
        return load_series("input", **options)

    return load


@pytest.fixture
def folder(tmp_path):
    """Loads a folder, given its files."""

    def folder(files, **options):
        for name, text in files.items():
            path = tmp_path / "folder" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return load_series("folder", **options)

    return folder
