"""Resuming a format 1 checkpoint whose geometry is now translated differently."""

import shutil

import numpy as np
import pytest

from rayloupe import engine
from support.checkpoints import COUNT, SLICE, simulate_case
from support.rays import DATA

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GEOMETRY_NAMES = ["foundry", "concave.obj", "mirrored.stl"]


@pytest.fixture
def samples(tmp_path):
    """Geometries, each with a run of the case "photons" that release 0.2.0 left interrupted."""
    shutil.unpack_archive(DATA / "formats/checkpoints_v1_readers.zip", tmp_path)
    return tmp_path


def resume_run(samples, name):
    output = samples / f"{name.partition('.')[0]}_event"
    return simulate_case("photons", output, samples / name, sensors=[], resume=True)


@pytest.mark.parametrize("name", GEOMETRY_NAMES)
def test_run_resumes_without_a_geometry_cache_entry(samples, name):
    summary = resume_run(samples, name).summary
    assert summary["mixed"]
    assert (summary["resumed_at"], summary["photons"]) == (SLICE, COUNT)


def test_counts_keep_their_sensor_when_the_world_becomes_one(samples):
    photons = np.zeros((COUNT, 4, 4))
    photons[:, :3] = (-500, 0, 0, 0), (1, 0, 0, 0), (0, 0, 0, 420)
    options = {"photons": photons, "sensors": ["*1*"], "hits": "counts", "resume": True}
    event = simulate_case("photons", samples / "counts_event", samples / "foundry", **options)
    assert event.summary["resumed_at"] == SLICE
    assert event.sensor["hits"].tolist() == [0, COUNT]


def test_foundry_with_an_edited_material_is_rejected(samples):
    path = samples / "foundry/bnd.npy"
    boundaries = np.load(path)
    boundaries[1, 3, 0, :, 0] = 1.6
    np.save(path, boundaries)
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        resume_run(samples, "foundry")


def test_mesh_with_an_added_face_is_rejected(samples):
    path = samples / "concave.obj"
    path.write_text(path.read_text() + "\nf 1 2 3\n")
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        resume_run(samples, "concave.obj")
