"""The lifetime of the grids that views refer to."""

import pickle
import weakref

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.rendering.grid_reference import create_unsaved_name
from rayloupe.engine.rendering.grid_store import MAX_CACHED_FILES, GridStore
from rayloupe.engine.rendering.grids import get_grid_channel
from support.top_view import GRID_HIGH, GRID_LOW, TOP_VIEW, create_uniform_grid

BOX = GRID_LOW, GRID_HIGH


@pytest.fixture
def store():
    return GridStore()


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "grid.npy", np.ones((2, 2, 2)))
    return tmp_path / "grid.npy"


def load_channel(store, reference):
    return store.load_channel(str(reference), BOX, None, "value")


def test_in_memory_grid_is_freed_with_its_last_view(plate, backend):
    image = engine.render(plate, TOP_VIEW, grid=create_uniform_grid(), samples=1, backend=backend)
    view = image.view.but(fov=30)
    channel = weakref.ref(get_grid_channel(view))
    grid = weakref.ref(channel().grid)
    del image
    assert channel() is not None
    del view
    assert channel() is None
    assert grid() is None


def test_unpickled_view_draws_its_grid_after_the_original_is_freed(plate):
    image = engine.render(plate, TOP_VIEW, grid=create_uniform_grid(), samples=1)
    expected, payload = image.rgba, pickle.dumps(image.view)
    del image
    assert (engine.render(plate, pickle.loads(payload), samples=1).rgba == expected).all()


def test_named_grid_can_be_replaced_until_it_is_released(store):
    name = create_unsaved_name()
    for value in (1.0, 2.0):
        store.set_grid(name, create_uniform_grid(value))
        assert load_channel(store, name).value_range.maximum == value
    store.release(name)
    assert not store.exists(name)
    with pytest.raises(engine.InputError, match="never saved"):
        load_channel(store, name)


def test_file_is_read_again_only_if_it_changed(store, path):
    assert load_channel(store, path) is load_channel(store, path)
    np.save(path, np.full((3, 3, 3), 2.0))
    assert store.is_stale(str(path))
    assert load_channel(store, path).value_range.maximum == 2


def test_failed_reload_keeps_the_previous_contents(store, path):
    channel = load_channel(store, path)
    path.write_bytes(b"corrupt")
    with pytest.raises(engine.InputError):
        load_channel(store, path)
    assert store.get_channel(str(path), BOX, None, "value") is channel


def test_deleted_file_loads_only_while_it_is_retained(store, path):
    channel = load_channel(store, path)
    store.retain(str(path))
    path.unlink()
    assert load_channel(store, path) is channel
    store.release(str(path))
    with pytest.raises(engine.InputError, match="no such"):
        load_channel(store, path)


@pytest.mark.parametrize("is_retained", [False, True])
def test_least_recently_used_file_is_evicted_unless_retained(store, path, is_retained):
    channel = weakref.ref(load_channel(store, path))
    if is_retained:
        store.retain(str(path))
    for index in range(MAX_CACHED_FILES):
        other_path = path.with_name(f"other{index}.npy")
        np.save(other_path, np.ones((2, 2, 2)))
        load_channel(store, other_path)
    assert (channel() is not None) == is_retained
