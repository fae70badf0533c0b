"""The public `light_map` function, which converts its keywords into a MapWorkload."""

import time
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ...backends import Backend
from ...core.errors import InputError
from ...core.progress import ProgressCallback
from ...core.user_warnings import warn_user
from ...core.validation import to_string_tuple, validate_integer, validate_seed
from ...execution.config import DEFAULT_WORKER_TIMEOUT, ExecutionConfig
from ...grids.light_map import LightMap
from ...grids.photon_library import (
    DEFAULT_CHANNEL_ORDER,
    check_library_arrays,
    parse_channel_order,
    write_photon_library,
)
from ...grids.storage import check_map_output, get_complete_path
from ...grids.voxels import DEFAULT_VOXELS, Voxels, compute_selection_bounds, resolve_box
from ...readers.loader import GeometryLike
from ...storage.outputs import check_outputs
from ...storage.root_files import is_root_path
from ...transport.resumable_output import get_staging_directory
from ..config import DEFAULT_MAX_STEPS, PhysicsConfig, validate_batch_size
from ..model import NO_SENSOR_MESSAGE
from ..overrides.application import apply_overrides, describe_overrides
from ..overrides.parsing import OverridesLike
from ..physics import applies_reemission
from ..scorers.collection import CollectionSources
from .emission_region import get_emission_region
from .run import MapRun
from .workload import MapWorkload

DEFAULT_PHOTONS = 1000
MAX_VOXELS = 1 << 27


def _check_output(path: Path, channel_order: str, *, per_sensor: bool, may_replace: bool) -> Path:
    """Check the output before the geometry is loaded, and return the path for the grid."""
    parse_channel_order(channel_order)
    if is_root_path(path) and not per_sensor:
        raise InputError(f"{path}: a photon library needs per_sensor=True, got per_sensor=False")
    return check_map_output(path, overwrite=may_replace)


def light_map(
    geometry: GeometryLike,
    *,
    box: Any = None,
    region: str | None = None,
    voxels: int | Sequence[float] = DEFAULT_VOXELS,
    photons: int = DEFAULT_PHOTONS,
    born_in: Sequence[str] = (),
    wavelength: float | None = None,
    overrides: OverridesLike = (),
    sensors: Sequence[str] = (),
    collection_efficiency: CollectionSources = (),
    per_sensor: bool = True,
    seed: int = 0,
    max_steps: int = DEFAULT_MAX_STEPS,
    wls_delay: str = "exponential",
    reemission: bool = False,
    slice: int | None = None,
    output: str | PathLike[str] | None = None,
    channel_order: str = DEFAULT_CHANNEL_ORDER,
    overwrite: bool = False,
    resume: bool = False,
    progress: ProgressCallback | None = None,
    watch: Callable[[LightMap], None] | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    scheduler: Any = None,
    devices: Sequence[int] | None = None,
    wait: float = DEFAULT_WORKER_TIMEOUT,
) -> LightMap:
    """Estimate the probability that a photon emitted in each voxel is detected.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        box: The two corners (mm) of the mapped box. The default is the bounds of `born_in`.
        region: A glob of volumes whose bounding box is mapped, instead of `box`.
        voxels: The number of voxels: one integer, or one for each axis.
        photons: The number of positions sampled in each voxel. A photon is emitted at each one that
            lies in `born_in`.
        born_in: Globs of the volumes that emit. The default is every scintillator or, with
            `wavelength`, every material with a refractive index.
        wavelength: The wavelength in nm. The default is each material's scintillation spectrum.
        overrides: Changes to the geometry's optical properties, as for `apply_overrides`.
        sensors: Globs of additional volumes that detect every photon that enters them.
        collection_efficiency: The efficiency of sensors by angle, as in `simulate`.
        per_sensor: Whether to store counts for each (voxel, sensor) pair, besides the totals.
        seed: The random seed.
        max_steps: The step limit for a photon and its secondaries together.
        wls_delay: The time profile of wavelength shifting, as in `simulate`.
        reemission: Whether to apply REEMISSIONPROB, as in `simulate`.
        slice: The maximum number of photons in a batch. It does not affect the result.
        output: The path of a grid file or directory into which the map is streamed. F.root is a
            LArSoft photon library, with the whole map in the directory F.grid beside it.
        channel_order: How the channels of F.root are numbered, as in `LightMap.save`.
        overwrite: Whether to replace an existing `output`, or an interrupted run.
        resume: Whether to continue an interrupted run for `output`.
        progress: Called with the number of positions sampled and the total. An exception from it
            cancels the run.
        watch: Called with the partial map as it fills: voxel by voxel or, without `per_sensor` and
            `output`, in passes over all voxels. An exception from it cancels the run.
        backend: "auto", "cpu", "cuda", "optix", or a Backend.
        threads: The number of CPU threads. The default is one for each usable core.
        scheduler: A Dask scheduler address, scheduler file, cluster or client to run on.
        devices: The indices of the local GPUs among which to distribute the voxels.
        wait: The timeout in seconds for a distributed run that has no worker.

    Returns:
        The light map. Its value is NaN in a voxel in which no photon was emitted.
    """
    if wavelength is not None and not 1 <= wavelength <= 1e6:
        raise InputError(f"wavelength must be from 1 to 1,000,000 nm, not {wavelength}")
    photons = validate_integer("photons for each voxel", photons, 1, 2**32 - 1)
    born_in = to_string_tuple(born_in)
    physics = PhysicsConfig.from_arguments(
        sensors=sensors,
        max_steps=max_steps,
        wls_delay=wls_delay,
        reemission=reemission,
        collection_efficiency=collection_efficiency,
    )
    execution = ExecutionConfig(
        backend=backend, threads=threads, scheduler=scheduler, devices=devices, wait=wait
    )
    path = None if output is None else Path(output).expanduser()
    if path:
        # `run_to_file` checks whether an existing grid is that of the run that is resumed.
        may_replace = overwrite or (resume and get_complete_path(path).exists())
        grid_path = _check_output(
            path, channel_order, per_sensor=per_sensor, may_replace=may_replace
        )
    elif resume:
        raise InputError("resume=True requires an output, got output=None")

    loaded_geometry = apply_overrides(geometry, overrides)
    start_time = time.perf_counter()
    emission = get_emission_region(loaded_geometry, born_in, has_wavelength=bool(wavelength))
    box = resolve_box(loaded_geometry, box, region)
    if box is None:
        box = compute_selection_bounds(loaded_geometry, emission.selection)
    workload = MapWorkload(
        voxels=Voxels.from_arguments(box, voxels, max_count=MAX_VOXELS),
        photons=range(photons),
        born_in=born_in,
        wavelength=wavelength,
        per_sensor=per_sensor,
        seed=validate_seed(seed),
        physics=physics,
        batch_size=validate_batch_size(slice),
    )
    optics = physics.get_optical_model(loaded_geometry, execution.select_local_backend())
    if not len(optics.sensors):
        raise InputError(NO_SENSOR_MESSAGE)
    for message in (*optics.warnings, *emission.warnings):
        warn_user(message)
    details = {
        "geometry": loaded_geometry.name,
        "photons_per_voxel": photons,
        "born_in": list(emission.material_names),
        "wavelength": wavelength and float(wavelength),
        "seed": workload.seed,
        "reemission": applies_reemission(optics),
    }
    run = MapRun(
        workload=workload,
        geometry=loaded_geometry,
        optics=optics,
        execution=execution,
        details=details | describe_overrides(loaded_geometry),
        progress=progress,
        watch=watch,
        start_time=start_time,
    )
    if path:
        check_outputs(grid_path, get_staging_directory(grid_path), inputs=[loaded_geometry])
        result, messages = run.run_to_file(grid_path, resume=resume, overwrite=overwrite)
        if is_root_path(path):
            check_library_arrays(result.arrays, channel_order)
            write_photon_library(path, result, result.sensor_paths, channel_order)
    else:
        result, messages = run.run_in_memory()
    if not result.born.any():
        messages.append("no light was born in the box, so every value is NaN")
    for message in messages:
        warn_user(message)
    return result
