"""Resuming a run that another release started."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.events.event import get_photon_indices
from rayloupe.engine.transport import checkpoint, checkpoint_recovery, input_digests, sinks
from rayloupe.engine.transport.checkpoint_migration import MIGRATION_DIRECTORY
from rayloupe.engine.transport.resumable_output import get_staging_directory
from support.checkpoints import CASES, COUNT, GEOMETRY, SLICE, interrupt_case, simulate_case
from support.rays import DATA

pytestmark = pytest.mark.filterwarnings("ignore:.*REEMISSIONPROB is ignored")


@pytest.fixture
def unpack_samples(tmp_path):
    return lambda version: shutil.unpack_archive(
        DATA / f"formats/checkpoints_v{version}.zip", tmp_path
    )


@pytest.fixture
def change_release(monkeypatch):
    def change_release(digest):
        for module in (checkpoint, checkpoint_recovery, sinks):
            monkeypatch.setattr(module, "get_source_digest", lambda: digest)

    return change_release


def get_ranges(event):
    return [(release["start"], release["stop"]) for release in event.summary["releases"]]


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_sample_resumes_and_preserves_its_photons(
    unpack_samples, change_release, tmp_path, version, case, caplog
):
    unpack_samples(version)
    change_release("later")
    output = tmp_path / case
    staging = get_staging_directory(output)
    stored = {path.stem: np.load(path) for path in (staging / "event").iterdir()}
    event = simulate_case(case, output, resume=True)

    assert event.summary["mixed"]
    assert get_ranges(event) == [(0, SLICE), (SLICE, COUNT)]
    assert "mixes releases" in caplog.text
    assert not staging.exists()
    for name in stored.keys() - {"hit_sensor"}:
        assert getattr(event, name)[: len(stored[name])].tobytes() == stored[name].tobytes()
    expected = simulate_case(case, tmp_path / "expected", reemission=version == 1)
    assert event.summary["fates"] == expected.summary["fates"]
    assert event.summary.get("histories") == expected.summary.get("histories")
    assert np.array_equal(get_photon_indices(event.hit), get_photon_indices(expected.hit))
    assert event.sensor_paths == expected.sensor_paths != {}
    for name in ("hit_sensor", "sensor", "sensor_time", "genstep_origin"):
        assert np.array_equal(getattr(event, name), getattr(expected, name))
    np.testing.assert_allclose(event.hit_time, expected.hit_time, rtol=1e-6)
    for name, grid in expected.scores.items():
        np.testing.assert_allclose(event.scores[name].values, grid.values, rtol=1e-5)
    indices = np.arange(len(expected.record)) if version == 1 else expected.record_index
    assert np.array_equal(event.record_index, indices)
    assert len(event.record) == len(indices)
    assert simulate_case(case, output, resume=True).summary == event.summary


def test_each_of_three_releases_is_recorded(unpack_samples, change_release, tmp_path):
    unpack_samples(1)
    interrupt_case("records", tmp_path / "records", resume=True)
    change_release("third")
    event = simulate_case("records", tmp_path / "records", resume=True)
    first, _, last = event.summary["releases"]
    ranges = get_ranges(event)
    assert (first["version"], last["code"]) == ("0.2.0", "third")
    assert [start for start, _ in ranges] + [COUNT] == [0] + [stop for _, stop in ranges]
    assert event.summary["reemission"]
    assert event.record_index.tolist() == list(range(50))


def test_run_of_one_release_is_not_mixed(tmp_path):
    interrupt_case("counts", tmp_path / "event")
    summary = simulate_case("counts", tmp_path / "event", resume=True).summary
    assert summary["resumed_at"] == SLICE
    assert "mixed" not in summary


def test_event_that_version_1_finished_is_not_run_again(unpack_samples, tmp_path):
    unpack_samples(1)
    user_file = tmp_path / "finished/notes.txt"
    user_file.touch()
    for reemission in (False, True):
        event = simulate_case("scores", tmp_path / "finished", resume=True, reemission=reemission)
        assert event.summary["format"] == 1
    user_file.unlink()
    assert simulate_case("counts", tmp_path / "finished", overwrite=True).summary["format"] > 1


@pytest.mark.parametrize("version", [1, 2])
def test_edited_geometry_is_rejected(unpack_samples, change_release, write_file, tmp_path, version):
    unpack_samples(version)
    change_release("later")
    edited = write_file(GEOMETRY.read_text().replace("*eV 100", "*eV 101"))
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        simulate_case("counts", tmp_path / "counts", edited, resume=True)
    assert simulate_case("counts", tmp_path / "counts", resume=True).summary["resumed_at"] == SLICE


@pytest.mark.slow
@pytest.mark.parametrize("has_file_digest", [True, False])
def test_same_files_resume_after_a_reader_change(
    change_release, write_file, tmp_path, has_file_digest
):
    """Without that digest, as in format 1, the geometry cache identifies the files."""
    output = tmp_path / "event"
    interrupt_case("counts", output)
    if not has_file_digest:
        path = get_staging_directory(output) / checkpoint.LATEST_CHECKPOINT
        stored = checkpoint.Checkpoint.read(path)
        stored.state.geometry_files = None
        stored.write(path)
    edited = engine.load(write_file(GEOMETRY.read_text().replace('value="280"', 'value="281"')))
    reread = replace(edited, source_paths=(GEOMETRY,))
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        simulate_case("counts", output, reread, resume=True)
    change_release("later")
    with pytest.raises(engine.InputError, match="differs in its geometry"):
        simulate_case("counts", output, edited, resume=True)
    assert simulate_case("counts", output, reread, resume=True).summary["resumed_at"] == SLICE


@pytest.mark.slow
@pytest.mark.parametrize("failing_rename", range(7))
def test_interrupted_migration_loses_nothing(unpack_samples, tmp_path, monkeypatch, failing_rename):
    unpack_samples(1)
    output = tmp_path / "records"
    hits = np.load(get_staging_directory(output) / "event/hit.npy")
    rename = Path.replace
    call_indices = iter(range(100))

    def rename_or_interrupt(source, destination):
        if source.is_relative_to(tmp_path) and next(call_indices) == failing_rename:
            raise KeyboardInterrupt
        return rename(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", rename_or_interrupt)
        simulate_case("records", output, resume=True)
    assert (get_staging_directory(output) / MIGRATION_DIRECTORY).exists()
    event = simulate_case("records", output, resume=True)
    assert event.hit[: len(hits)].tobytes() == hits.tobytes()
    assert len(np.load(output / "hit_time.npy")) == len(event.hit_sensor["index"]) == len(event.hit)


def test_demo_has_the_digest_that_version_1_stored(small_detector):
    assert (
        input_digests.compute_geometry_digest(small_detector) == "c16b98698c719f14cce06794ead13200"
    )
