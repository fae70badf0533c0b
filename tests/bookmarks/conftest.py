import platformdirs
import pytest


@pytest.fixture(autouse=True)
def user_bookmark_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name: tmp_path / "data" / name)
    return tmp_path / "data/rayloupe/bookmarks"
