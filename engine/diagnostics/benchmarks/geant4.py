"""Benchmarks of one CPU thread against Geant4, both in CPU time and excluding initialisation."""

import gzip
import io
from collections.abc import Iterator
from dataclasses import replace
from math import atan2, cos, hypot, sin
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...backends import Backend, select_backend
from ...core.arrays import Array
from ...core.errors import RayloupeError
from ...core.user_warnings import warn_user
from ...geometry.geometry import Geometry
from ...hybrid.process import create_standalone_gdml
from ...inspection.ray_queries import trace
from ...readers.gdml.scope import strip_pointer_suffix
from ...readers.loader import load
from ...rendering.image_api import get_renderer, render
from ...rendering.view import View
from ...rendering.view_resolution import resolve_view
from ...storage.files import create_temp_directory
from .context import BenchmarkContext, BenchmarkScene, format_image_size
from .features import measure_overlap_seconds
from .photons import measure_photon_rate
from .requests import Geant4Request, ImageRequest, LoadRequest, OverlapRequest, PhotonRequest
from .subprocesses import Measurements, run_in_subprocess
from .timing import Stopwatch, Timing

IMAGE_SIZE = (640, 360)
OVERLAP_POINTS = 10_000
MAX_OVERLAP_SECONDS = 20.0


def _get_serial_backend() -> Backend:
    return select_backend("cpu", threads=1)


def _get_cpu_stopwatch(context: BenchmarkContext) -> Stopwatch:
    return replace(context.stopwatch, use_process_time=True)


def unpack_gdml(geometry: Geometry, directory: Path) -> str:
    """Write `geometry`'s files to `directory` and return the name of the top-level one.

    They are decompressed, because Geant4 cannot read gzip.
    """
    top_path = directory / "rayloupe-top.gdml"
    top_path.write_bytes(create_standalone_gdml(geometry))
    source_directory = Path(geometry.name).expanduser().absolute().parent
    for name in set(geometry.model.description.files[1:]):
        path = directory / name.removesuffix(".gz")
        if path.resolve().is_relative_to(directory.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            content = (source_directory / name).read_bytes()
            path.write_bytes(gzip.decompress(content) if name.endswith(".gz") else content)
    return top_path.name


def run_geant4_request(
    geometry: Geometry, request_type: type[Geant4Request], **fields: Any
) -> Measurements:
    with create_temp_directory() as directory:
        # Optical physics needs no data sets, but Geant4 requires a nuclide table to exist.
        (directory / "ENSDFSTATE.dat").touch()
        environment = dict.fromkeys(("GEANT4_DATA_DIR", "G4ENSDFSTATEDATA"), str(directory))
        request = request_type(gdml=unpack_gdml(geometry, directory), **fields)
        return run_in_subprocess(
            "geant4_worker", request, environment=environment, directory=directory
        )


def _measure_geant4(
    context: BenchmarkContext,
    scene: BenchmarkScene,
    request_type: type[Geant4Request],
    **fields: Any,
) -> Measurements:
    """Return Geant4's measurements, which are empty if Geant4 is disabled or fails."""
    if not context.geant4:
        return {}
    stopwatch = _get_cpu_stopwatch(context)
    try:
        return run_geant4_request(scene.geometry, request_type, stopwatch=stopwatch, **fields)
    except RayloupeError as error:
        warn_user(f"Geant4 is not timed on {scene.label}: {error}")
        return {}


def _create_comparison(
    scene: BenchmarkScene, task: str, seconds: float, reference: Measurements
) -> Timing:
    timing = scene.create_duration(f"one thread: {task}", seconds)
    if not reference:
        return timing
    fraction = reference.get("fraction", 1.0)
    reference_name = (
        "Geant4" if fraction == 1 else f"Geant4, scaled from {fraction:.1%} of the placements"
    )
    return timing.with_reference(reference_name, 1e3 * reference["seconds"] / fraction)


def benchmark_photons(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    reference = _measure_geant4(context, scene, PhotonRequest, torch=scene.torch)
    rate = measure_photon_rate(scene, _get_serial_backend(), _get_cpu_stopwatch(context))
    timing = scene.create_timing("one thread: photons", rate / 1e3, "thousand/s")
    yield timing.with_reference("Geant4", reference["rate"] / 1e3) if reference else timing


def _get_ray_tracer_up(view: View) -> Array:
    """Return the RayTracer's fixed up vector: y, or its mirror image when looking towards -y."""
    x, y, z = np.array(view.look) - np.array(view.eye)
    theta = atan2(hypot(x, y), z)
    phi = atan2(y, x)
    theta_axis = np.array([cos(theta) * cos(phi), cos(theta) * sin(phi), -sin(theta)])
    phi_axis = np.array([-sin(phi), cos(phi), 0])
    return np.asarray(cos(theta) * abs(sin(phi)) * theta_axis + cos(phi) * phi_axis)


def get_matching_views(geometry: Geometry, size: tuple[int, int]) -> tuple[View, dict[str, Any]]:
    """Return the default view, and the fields of an equivalent ImageRequest.

    The view has no cuts, because Geant4's RayTracer cannot draw sections.
    """
    renderer = get_renderer(geometry, "cpu", 1)
    view = resolve_view(renderer, View(size=size, cuts=()))
    view = view.but(up=_get_ray_tracer_up(view))
    drawn_names = (
        geometry.volumes[index].name for index in np.flatnonzero(renderer.scene_defaults.drawn)
    )
    fields = {name: getattr(view, name) for name in ("size", "eye", "look", "fov")}
    fields["drawn"] = {strip_pointer_suffix(name).removesuffix("_refl") for name in drawn_names}
    return view, fields


def benchmark_image(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = _get_serial_backend()
    stopwatch = _get_cpu_stopwatch(context)
    view, fields = get_matching_views(scene.geometry, context.select_image_size(IMAGE_SIZE))

    def render_jpeg() -> None:
        """Render and encode a JPEG, because the RayTracer always does both."""
        rgba = render(scene.geometry, view, samples=1, backend=backend).rgba
        Image.fromarray(rgba).convert("RGB").save(io.BytesIO(), "JPEG")

    reference = _measure_geant4(context, scene, ImageRequest, output="image.jpeg", **fields)
    task = f"{format_image_size(view.size)} picture"
    timing = _create_comparison(scene, task, stopwatch.measure_median(render_jpeg), reference)
    yield timing
    if reference:
        yield timing.with_reference(
            "Geant4, reseeding for each ray", 1e3 * reference["reseeding_seconds"]
        )


def benchmark_loading(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = _get_serial_backend()
    stopwatch = _get_cpu_stopwatch(context)

    def load_and_trace() -> None:
        trace(load(scene.source, cache=False), (0, 0, 0), (0, 0, 1), backend=backend)

    reference = _measure_geant4(context, scene, LoadRequest)
    yield _create_comparison(
        scene, "from the file to a first ray", stopwatch.measure_median(load_and_trace), reference
    )


def benchmark_overlaps(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    points = 10 if context.tiny else OVERLAP_POINTS
    reference = _measure_geant4(
        context, scene, OverlapRequest, points=points, max_seconds=MAX_OVERLAP_SECONDS
    )
    yield _create_comparison(
        scene,
        "overlaps",
        measure_overlap_seconds(scene, _get_serial_backend(), _get_cpu_stopwatch(context)),
        reference,
    )
