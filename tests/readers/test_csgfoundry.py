"""The reader of Opticks's CSGFoundry directories."""

import math
import shutil

import numpy as np
import pytest

from rayloupe import engine
from support.rays import list_boundaries, normalize_vectors


@pytest.mark.slow
@pytest.mark.parametrize("tree", ["recorded", "inferred"])
def test_foundry_traces_like_its_source_gdml(opticks_files, tmp_path, backend, tree):
    directory = shutil.copytree(opticks_files / "small_sphere/CSGFoundry", tmp_path / "CSGFoundry")
    if tree == "inferred":
        (directory / "SSim/stree/nds.npy").unlink()
    rng = np.random.default_rng(0)
    origin = normalize_vectors(rng.normal(size=(20_000, 3))) * rng.uniform(2000, 4500, (20_000, 1))
    direction = rng.normal(size=origin.shape)
    expected = engine.trace(
        opticks_files / "small_sphere/small_sphere.gdml", origin, direction, backend=backend
    )
    actual = engine.trace(tmp_path, origin, direction, backend=backend)
    is_match = (actual.before == expected.before + "_solid") & (
        actual.after == expected.after + "_solid"
    )
    is_match &= np.abs(actual.distance - expected.distance) <= 1e-3 + 1e-6 * expected.distance
    names = expected.before + expected.after + actual.before + actual.after
    is_analytic = np.strings.find(names, "guide") < 0  # Opticks has a 64-step mesh of that torus
    assert is_match[is_analytic].mean() >= 0.998
    assert engine.info(tmp_path)["placed_volumes"] == 8879
    assert "Scintillator" in engine.info(tmp_path)["materials"]


def create_node(code, *values, boundary=0, transform=0, complement=False, integers=()):
    words = np.zeros(16, np.float32)
    words[: len(values)] = values
    words.view(np.uint32)[: len(integers)] = integers
    words.view(np.uint32)[[6, 14, 15]] = boundary, code, transform | complement << 31
    return words


def create_translation(x):
    matrix = np.eye(4, dtype=np.float32)
    matrix[3, 0] = x
    return matrix


def load_2022_foundry(directory, groups, instances=((0, 0),), planes=()):
    """Write a CSGFoundry in the format of 2022, and load it.

    Each of `groups` is a list of prims, and a prim is a list of nodes. Each of `instances` is a
    group index and an x position. Transform n is a translation by 10 n along x.
    """
    prims = [prim for group in groups for prim in group]
    solid_table = np.zeros((len(groups), 12), np.int32)
    prim_table = np.zeros((len(prims), 16), np.int32)
    for table, count_column, items in ((solid_table, 4, groups), (prim_table, 0, prims)):
        counts = [len(item) for item in items]
        table[:, count_column] = counts
        table[:, count_column + 1] = np.cumsum(counts) - counts
    prim_table[:, 5] = range(len(prims))
    instance_table = np.array([create_translation(x) for _, x in instances])
    instance_table.view(np.int32)[:, :3, 3] = [
        (index + 1, group + 1, 1) for index, (group, _) in enumerate(instances)
    ]
    arrays = {
        "solid": solid_table.reshape(-1, 3, 4),
        "prim": prim_table.view(np.float32).reshape(-1, 4, 4),
        "inst": instance_table,
        "node": np.concatenate(prims).reshape(-1, 4, 4),
        "tran": np.array([create_translation(10), create_translation(20)]),
        "plan": np.array(planes, np.float32).reshape(-1, 1, 4),
    }
    for name, array in arrays.items():
        np.save(directory / f"{name}.npy", array)
    (directory / "meshname.txt").write_text("\n".join(f"p{i}" for i in range(len(prims))))
    boundaries = "Air///Air\nAir///Water\nWater///Glass\nWater///Water\n"
    (directory / "bnd_meta.txt").write_text(boundaries)
    return engine.load(directory)


WORLD_NODES = [create_node(110, 1e5, 1e5, 1e5)]
LARGE_SPHERE, SMALL_SPHERE = (0, 0, 0, 8), (0, 0, 0, 3)
CUBE_PLANES = [(*(sign * axis), 5) for axis in np.eye(3) for sign in (1, -1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("nodes", "crossings"),
    [
        ([create_node(101, 2, 0, 0, 8, transform=1)], [4, 20]),
        ([create_node(103, 0, 0, 0, 8, -1, 4)], [-8, 8]),
        ([create_node(105, 0, 0, 0, 8, -1, 4)], [-8, 8]),
        ([create_node(108, 2, -1, 10, 3)], [-4, 4]),
        ([create_node(112, integers=(0, 6))], [-5, 5]),
        ([create_node(113, 0, 0, 3, 8, -0.1, 0.1)], [-8, -3, 3, 8]),
        ([create_node(117, 6, 9, -4, 12)], [-6, 6]),
        (
            [create_node(3), create_node(101, *LARGE_SPHERE), create_node(101, *SMALL_SPHERE)],
            [-8, -3, 3, 8],
        ),
        (
            [
                create_node(2),
                create_node(101, *LARGE_SPHERE),
                create_node(101, *SMALL_SPHERE, complement=True),
            ],
            [-8, -3, 3, 8],
        ),
        (
            [
                create_node(2),
                create_node(101, *LARGE_SPHERE),
                create_node(1),
                create_node(0),
                create_node(0),
                create_node(101, 0, 0, 0, 5, complement=True),
                create_node(101, *SMALL_SPHERE),
            ],
            [-8, -5, -3, 3, 5, 8],
        ),
        (
            [create_node(2), create_node(101, *LARGE_SPHERE), create_node(106, 1, 0, 0, 0, -2, 1)],
            [-2, 1],
        ),
        ([create_node(2), create_node(101, *LARGE_SPHERE), create_node(120, 0, -1, 0, 1)], [0, 8]),
        (
            [
                create_node(12, integers=(2, 1)),
                create_node(101, *SMALL_SPHERE),
                create_node(101, *SMALL_SPHERE, transform=2),
            ],
            [-3, 3, 17, 23],
        ),
        (
            [
                create_node(13, integers=(2, 1)),
                create_node(101, *LARGE_SPHERE),
                create_node(101, *LARGE_SPHERE, transform=1),
            ],
            [2, 8],
        ),
    ],
)
def test_node_type_has_expected_crossings(tmp_path, nodes, crossings):
    geometry = load_2022_foundry(tmp_path, [[WORLD_NODES, nodes]], planes=CUBE_PLANES)
    boundaries = list_boundaries(geometry, (-100, 0, 0), (1, 0, 0))
    assert [distance - 100 for distance, _ in boundaries] == pytest.approx(crossings)


def test_hierarchy_is_inferred_from_shapes(tmp_path):
    tank = [create_node(101, 0, 0, 0, 90, boundary=1)]
    shell = [
        create_node(3, boundary=3),
        create_node(101, 0, 0, 0, 30),
        create_node(101, 0, 0, 0, 20),
    ]
    core = [create_node(101, *SMALL_SPHERE, boundary=2)]
    sensor = [
        [create_node(101, *LARGE_SPHERE, boundary=3)],
        [create_node(101, *SMALL_SPHERE, boundary=2)],
    ]
    geometry = load_2022_foundry(
        tmp_path, [[WORLD_NODES, tank, shell, core], sensor], [(0, 0), (1, 50), (1, -50)]
    )
    names = [name for _, name in list_boundaries(geometry, (0, 0, 0), (1, 0, 0))]
    assert names == ["p1", "p2", "p1", "p4", "p5", "p4", "p1", "p0"]
    assert geometry.find("p1_PV/p4_PV#1/p5_PV").matrix[0, 3] == -50


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([create_node(116)], "node type 116"),
        ([create_node(1)], "node 1 is out of range"),
        ([create_node(101, 0, 0, 0, math.nan)], "dimension"),
    ],
)
def test_invalid_node_is_rejected(tmp_path, nodes, cause):
    with pytest.raises(engine.InputError, match=cause):
        load_2022_foundry(tmp_path, [[WORLD_NODES, nodes]])


@pytest.mark.parametrize("name", ["node.npy", "prim.npy", "inst.npy"])
def test_damaged_array_is_named_in_the_error(run_cli, tmp_path, name):
    load_2022_foundry(tmp_path, [[WORLD_NODES]])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    status, _, errors = run_cli("info", tmp_path)
    assert status == 2
    assert name in errors
