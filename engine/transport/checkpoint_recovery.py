"""Validation of an interrupted run against a new request, and recovery of its staged arrays."""

import logging
from dataclasses import dataclass

from ..core.errors import InputError
from ..core.source_digest import get_source_digest
from ..geometry.geometry import Geometry
from ..storage.array_writers import StagedDirectoryWriter
from ..storage.versions import FormatVersionError
from .checkpoint import VERSION, VERSION_1_RELEASE, Checkpoint, CheckpointState, list_checkpoints
from .checkpoint_migration import UpgradeArrays, install_migrated_arrays, migrate_checkpoint
from .input_digests import has_cached_translation, has_version_1_digest, hash_geometry_files

RESTART_ADVICE = "--overwrite without --resume starts again"
VERSION_1_GEOMETRY_ADVICE = (
    f". If the geometry's files are unchanged, this release reads them differently from "
    f"{VERSION_1_RELEASE}: use the directory that `convert` of {VERSION_1_RELEASE} writes for them"
)
MAX_DISPLAYED_VALUE_LENGTH = 60

log = logging.getLogger("rayloupe")


@dataclass(frozen=True, kw_only=True)
class Version1Support:
    """What a workload supplies to resume a run that started with checkpoint format 1."""

    inputs: dict[str, str]  # the run's inputs, as format 1 described them
    upgrade_arrays: UpgradeArrays
    notice: str  # tells the user how such a result differs


@dataclass(frozen=True, kw_only=True)
class RunDescription:
    """The identity of a run, which must match a checkpoint for the run to resume from it."""

    # Everything that determines the result. "geometry" must be from compute_geometry_digest.
    inputs: dict[str, str]
    geometry: Geometry
    backend: str  # a back end's name, or "auto"
    item_name: str  # a plural noun for messages, such as "photons"
    version_1: Version1Support | None = None

    def get_inputs(self, first_version: int) -> dict[str, str]:
        """Return the inputs as they are stored by a run that started in format `first_version`."""
        return self.version_1.inputs if self.version_1 and first_version == 1 else self.inputs

    def format_progress(self, state: CheckpointState) -> str:
        return f"{state.done:,} of {state.count:,} {self.item_name}"


def _has_same_files(geometry: Geometry, state: CheckpointState) -> bool:
    if state.geometry_files:
        return state.geometry_files == hash_geometry_files(geometry)
    # Format 1 has no digest of the files.
    model_digest = state.inputs.get("geometry", "")
    if has_version_1_digest(geometry, model_digest):
        return True
    return has_cached_translation(geometry, state.release, model_digest)


def _check_same_inputs(run: RunDescription, state: CheckpointState, output: object) -> None:
    stored = state.inputs | {"back end": state.backend}
    requested_backend = state.backend if run.backend == "auto" else run.backend
    requested = run.get_inputs(state.first_version) | {"back end": requested_backend}
    has_different_model = requested["geometry"] != stored.get("geometry")
    is_different_release = state.release != get_source_digest()
    if has_different_model and is_different_release and _has_same_files(run.geometry, state):
        requested["geometry"] = stored["geometry"]  # only the reader can have changed

    changed_names = [name for name in stored | requested if stored.get(name) != requested.get(name)]
    if not changed_names:
        return
    differences = ", ".join(
        f"{name} (it had {stored.get(name, 'none')[:MAX_DISPLAYED_VALUE_LENGTH]})"
        for name in changed_names
    )
    advice = VERSION_1_GEOMETRY_ADVICE if state.version == 1 and "geometry" in changed_names else ""
    raise InputError(
        f"{output}: the interrupted run differs in its {differences}. "
        f"Use the same inputs to finish it{advice}; {RESTART_ADVICE}"
    )


def restore_checkpoint(writer: StagedDirectoryWriter, run: RunDescription) -> Checkpoint | None:
    """Rewind `writer` to the latest intact checkpoint, and return that in the current format.

    Returns None if there is no checkpoint. Raises InputError if the checkpoint does not match
    `run`, or if every checkpoint is corrupt.
    """
    array_directory = writer.staging_directory
    corruption_message = None
    for path in list_checkpoints(array_directory.parent):
        try:
            checkpoint = Checkpoint.read(path)
        except FormatVersionError:
            raise
        except InputError as error:
            corruption_message = str(error)
            continue
        _check_same_inputs(run, checkpoint.state, writer.output.path)
        try:
            if checkpoint.state.version == VERSION:
                install_migrated_arrays(array_directory)  # in case a migration was interrupted
            writer.arrays.rewind(checkpoint.state.arrays)
        except (ValueError, FileNotFoundError) as error:
            corruption_message = f"{array_directory.parent} is corrupt: {error}"
            continue
        if checkpoint.state.version < VERSION:
            assert run.version_1, "the inputs of a workload that is newer than format 1 differ"
            upgrade_arrays = run.version_1.upgrade_arrays
            checkpoint = migrate_checkpoint(checkpoint, array_directory, upgrade_arrays)
            install_migrated_arrays(array_directory)
            writer.arrays.rewind(checkpoint.state.arrays)
        log.info("resuming after %s", run.format_progress(checkpoint.state))
        return checkpoint
    if corruption_message:
        raise InputError(f"{corruption_message}. The run cannot be resumed; {RESTART_ADVICE}")
    return None
