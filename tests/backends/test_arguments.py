"""KernelArguments: type checks, array lifetimes, nesting and copies."""

import weakref

import numpy as np
import pytest

from rayloupe.engine.backends import KernelArguments, RawPointer
from rayloupe.engine.backends.structs import get_constants, get_dtypes
from rayloupe.engine.core.arrays import get_array_address

FRAME = get_dtypes("double")["Frame"]


def create_triangles():
    return np.zeros((4, 3), np.int32)


def test_pointer_stores_address_and_returns_array(backend):
    triangles = backend.to_device(create_triangles())
    tables = KernelArguments("GeometryTables", triangles=triangles)
    assert tables.struct["triangles"] == get_array_address(triangles)
    assert tables["triangles"] is triangles


def test_array_is_alive_until_pointer_is_reassigned():
    tables = KernelArguments("GeometryTables", triangles=create_triangles())
    reference = weakref.ref(tables["triangles"])
    assert reference() is not None
    tables["triangles"] = None
    assert reference() is None
    assert tables.struct["triangles"] == 0


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.zeros(3, np.int64), "an array of dtype int32, got int64"),
        (np.zeros(12, np.uint8), "an array of dtype int32, got uint8"),
        (np.zeros(6, np.int32)[::2], "C-contiguous"),
        (4096, "an array, a RawPointer or None, got int"),
        (np.int32(4096), "an array, a RawPointer or None, got int32"),
    ],
)
def test_invalid_pointer_value_is_rejected(value, message):
    with pytest.raises(TypeError, match=f"GeometryTables.triangles must be {message}"):
        KernelArguments("GeometryTables", triangles=value)


def test_element_type_follows_precision():
    vertices = np.zeros((2, 3), np.float32)
    assert KernelArguments("GeometryTables", "float", vertices=vertices)["vertices"] is vertices
    with pytest.raises(TypeError, match="dtype float64"):
        KernelArguments("GeometryTables", "double", vertices=vertices)


def test_struct_pointer_accepts_only_arrays_of_that_struct(backend):
    frames = backend.zeros((5,), FRAME)
    assert len(KernelArguments("GeometryTables", bvh_frames=frames[1:])["bvh_frames"]) == 4
    with pytest.raises(TypeError, match=r"GeometryTables\.placements"):
        KernelArguments("GeometryTables", placements=frames)


def test_struct_array_round_trips_through_device(backend):
    frames = np.zeros(5, FRAME)
    frames["origin"] = np.arange(15).reshape(5, 3)
    assert np.array_equal(backend.to_host(backend.to_device(frames)[1:], FRAME), frames[1:])


@pytest.mark.parametrize(("shape", "dtype"), [((5, 4, 4), np.float32), ((5,), FRAME)])
def test_async_host_copy_keeps_shape(backend, shape, dtype):
    assert backend.to_host_async(backend.zeros(shape, dtype), dtype).shape == shape


def test_raw_pointer_accepts_any_dtype_or_an_address():
    raw_bytes = np.zeros(12, np.uint8)
    tables = KernelArguments(
        "GeometryTables", triangles=RawPointer(raw_bytes), vertices=RawPointer(4096)
    )
    assert tables.struct["triangles"] == raw_bytes.ctypes.data
    assert tables.struct["vertices"] == 4096


def test_nested_struct_is_copied_and_its_arrays_stay_alive():
    tables = KernelArguments("GeometryTables", triangles=create_triangles(), outside_placement=3)
    reference = weakref.ref(tables["triangles"])
    params = KernelArguments("TraceParams", geometry=tables)
    tables.update(triangles=None, outside_placement=4)
    assert params.struct["geometry"]["triangles"] == reference().ctypes.data
    assert params["geometry"]["outside_placement"] == 3


def test_view_of_nested_struct_modifies_parent():
    params = KernelArguments("RenderParams", "float")
    params["scene"]["geometry"]["triangles"] = create_triangles()
    params["film"]["depth"] = np.zeros(1, np.float32)
    triangles = params["scene"]["geometry"]["triangles"]
    assert params.struct["scene"]["geometry"]["triangles"] == triangles.ctypes.data
    assert params.struct["film"]["depth"] == params["film"]["depth"].ctypes.data


@pytest.mark.parametrize("arguments", [("GeometryTables", "float"), ("Film", "double")])
def test_nested_struct_of_other_type_or_precision_is_rejected(arguments):
    with pytest.raises(TypeError, match=r"must be KernelArguments\('GeometryTables', 'double'\)"):
        KernelArguments("TraceParams", geometry=KernelArguments(*arguments))


def test_struct_without_real_fields_nests_in_either_precision():
    params = KernelArguments("RenderParams", "float", film=KernelArguments("Film", width=8))
    assert params["film"]["width"] == 8


def test_pointer_array_takes_one_value_per_element():
    counts = np.zeros(1, np.uint64)
    null_pointers = [None] * (get_constants()["MAX_FATES"] - 1)
    scorer = KernelArguments("VoxelScorer", track_ends=[*null_pointers, counts])
    assert scorer.struct["track_ends"].tolist() == [0] * len(null_pointers) + [counts.ctypes.data]
    assert scorer["track_ends"][-1] is counts
    with pytest.raises(ValueError, match="pointers, got 1"):
        scorer["track_ends"] = [counts]


def test_copy_is_independent_and_shares_arrays():
    original = KernelArguments("GeometryTables", triangles=create_triangles(), outside_placement=3)
    triangles = original["triangles"]
    duplicate = original.copy(outside_placement=4)
    original["triangles"] = None
    assert duplicate["triangles"] is triangles
    assert duplicate.struct["triangles"] == triangles.ctypes.data
    assert (original["outside_placement"], duplicate["outside_placement"]) == (3, 4)


def test_unknown_field_is_rejected():
    with pytest.raises(ValueError, match="triangle_count"):
        KernelArguments("GeometryTables", triangle_count=1)
