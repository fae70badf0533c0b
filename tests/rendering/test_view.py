"""Validation and conversion of View's fields."""

import pickle

import numpy as np
import pytest

from rayloupe.engine import InputError, Style, View


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"box": ((0, 0, 0), (1, -1, 1))}, "box.high must be above"),
        ({"box": (1, 2, 3, 4, 5, 6)}, "is not a Box"),
        ({"wedge": (0, 360)}, "span must be between 0 and 360 degrees, not 360"),
        ({"wedge": (0, 90, "w")}, "axis must be one of x, y, z, not w"),
        ({"styles": [("a", "red")]}, "colour must be of the form #rrggbb, not red"),
        ({"styles": [("a", "#ff0000\n")]}, "colour must be"),
        ({"styles": [("a", None, 1.5)]}, "opacity must be from 0 to 1, not 1.5"),
        ({"background": "blue"}, "background must be one of dark, light, not blue"),
        ({"fov": np.nan}, "fov must be"),
        ({"time": np.nan}, "time must be"),
        ({"size": (0, 10)}, "size must be"),
        ({"eye": (0, 0, np.inf)}, "eye must be"),
        ({"up": (0, 0, 0)}, "up must be"),
        ({"cuts": [(1, 0, 0)]}, "cuts must be"),
        ({"cuts": [(1, 0, 0, 0)] * 17}, "at most 16 planes"),
        ({"photon": -1}, "photon must be"),
        ({"fvo": 30}, "Did you mean 'fov'"),
    ],
)
@pytest.mark.parametrize("create_view", [View, View().but], ids=["constructor", "but"])
def test_invalid_field_is_rejected(create_view, changes, message):
    with pytest.raises(InputError, match=message):
        create_view(**changes)


@pytest.mark.parametrize(
    ("view", "changes"),
    [
        (View(eye=(1, 2, 3)), {"look": (1, 2, 3)}),
        (View(grid_range=(0, 1)), {"grid_log": True}),
    ],
)
def test_but_checks_changed_fields_against_unchanged_ones(view, changes):
    with pytest.raises(InputError):
        view.but(**changes)


@pytest.mark.parametrize("create_view", [View, View().but], ids=["constructor", "but"])
def test_arrays_and_lists_are_converted_to_builtin_types(create_view):
    view = create_view(
        size=[64.0, np.int64(48)],
        eye=np.array([1, 2, 3]),
        fov=np.float32(30),
        cuts=np.array([[1, 0, 0, 2]]),
        edges=np.True_,
        hide="Air",
        styles=[("a", "#FF0000")],
    )
    expected = View(
        size=(64, 48),
        eye=(1.0, 2.0, 3.0),
        fov=30.0,
        cuts=((1.0, 0.0, 0.0, 2.0),),
        edges=True,
        hide=("Air",),
        styles=(Style("a", "#ff0000"),),
    )
    assert repr(view) == repr(expected)


def test_view_with_array_grid_equals_its_unpickled_copy():
    view = View(grid=np.ones((2, 2, 2)))
    unpickled = pickle.loads(pickle.dumps(view))
    assert unpickled == view
    assert hash(unpickled) == hash(view)
