"""Renderer, which launches the render kernels into its own buffers or the caller's."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec, RawPointer
from ..backends.structs import Precision, get_constants, get_dtypes
from ..core.arrays import Array, DeviceArray
from ..core.errors import InputError
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import DeviceGeometry, get_device_geometry
from .annotations.canvas import AnnotationImage
from .annotations.layout import create_annotations
from .appearance import Appearance, DeviceAppearanceTable, Styling
from .camera import Camera
from .film import PIXEL_FORMATS, TRANSPARENCY_FORMATS, BufferFormats, Film
from .grids import create_grid_params
from .kernels import POSTPROCESS_KERNEL, has_occlusion, has_overlap_painting, select_render_kernel
from .palette import OVERLAP_COLOUR, SELECTION_COLOUR, THEMES, pack_colour
from .picture import Picture
from .pipeline import RenderPipeline, encode_float_pairs
from .scene_defaults import SceneDefaults, get_scene_defaults
from .sections import get_clip_geometry
from .tiles import attach_beams, get_thread_range
from .view import View

DEFAULT_SAMPLES = 8
MAX_SAMPLES = 4096
FLOAT_RESOLUTION = 5e-7  # relative to a solid's size; a smaller pixel needs float64
MIN_FLOAT_ANGLE = 4e-6  # radians; the rays of a narrower pixel need float64
# In float32, the edge of an overlap is left unpainted for up to this multiple of the resolution.
OVERLAP_MARGIN = 16
MAX_FLOAT64_OVERLAP_PIXEL = 0.1  # mm; for a larger pixel, that margin does not justify float64
HEIGHT_PER_LINE_WIDTH = 900  # pixels of image height per pixel of outline width
PACKED_OVERLAP_COLOUR = pack_colour(OVERLAP_COLOUR) | 0xFF << 24

Buffers = Mapping[str, DeviceArray | RawPointer]


class RenderResources:
    """The state that a Renderer reuses between frames. It does not refer to the Geometry object."""

    def __init__(self, backend: Backend) -> None:
        self.film = Film(backend)
        self.pipelines: dict[tuple[DeviceGeometry, KernelSpec], RenderPipeline] = {}
        # A RenderParams to copy for each frame, which is faster than setting its fields.
        self.template: tuple[object, KernelArguments] | None = None  # with its arguments
        self.appearances: DeviceAppearanceTable | None = None
        self.selection: tuple[str | None, range] = None, range(0)  # a path, and its subtree's ids


def _to_raw_pointer(buffer: DeviceArray | RawPointer | None) -> RawPointer | None:
    """Wrap a buffer whose pixels the kernel reads as packed words or structs."""
    return buffer if buffer is None or isinstance(buffer, RawPointer) else RawPointer(buffer)


def _create_params_template(
    pipeline: RenderPipeline, appearances: DeviceAppearanceTable, shade: str, background: str
) -> KernelArguments:
    theme = THEMES[background]
    params = KernelArguments(
        "RenderParams",
        pipeline.device.precision,
        shade=get_constants()[shade.upper()],
        background_low=theme.low,
        background_high=theme.high,
    )
    params["scene"].update(geometry=pipeline.geometry, appearances=appearances.arguments)
    return params


def _fill_scene(scene: KernelArguments, view: View, camera: Camera) -> None:
    """Set the fields of a `struct Scene` other than its tables."""
    clip_planes, clip_volumes = get_clip_geometry(view)
    scene["camera"] = tuple(vars(camera).values())
    scene["slice"] = view.slice
    if clip_planes:
        scene["clip_plane_count"] = len(clip_planes)
        scene["clip_planes"][: len(clip_planes)] = clip_planes
    if clip_volumes:
        scene["clip_volume_count"] = len(clip_volumes)
    for index, sides in enumerate(clip_volumes):
        scene["clip_volumes"]["sides"][index, : len(sides)] = sides
        scene["clip_volumes"]["side_count"][index] = len(sides)


def _encode_scene(scene: KernelArguments) -> None:
    """Convert the `wide` fields of `scene` to pairs of floats."""
    arrays = [scene["camera"].reshape(1).view(np.float64)[:-1]]  # the last is `orthographic`
    if scene["clip_plane_count"]:
        arrays.append(scene["clip_planes"].view(np.float64))
    if scene["clip_volume_count"]:
        arrays += [sides.view(np.float64) for sides in scene["clip_volumes"]["sides"]]
    for array in arrays:
        array[:] = encode_float_pairs(array)


class Renderer:
    """Draws resolved views of one geometry: see `resolve_view`.

    Args:
        geometry: The geometry to draw.
        backend: The back end that runs the kernels.
        resources: State to share with other renderers of this geometry and back end. By default
            it is private, and is freed with the renderer.
    """

    def __init__(
        self, geometry: Geometry, backend: Backend, resources: RenderResources | None = None
    ) -> None:
        self.geometry = geometry
        self.backend = backend
        self._resources = resources or RenderResources(backend)

    @cached_property
    def scene_defaults(self) -> SceneDefaults:
        return get_scene_defaults(self.geometry)

    def get_appearance(self, view: View, id: int) -> Appearance:
        """Return the appearance in `view` of the placed volume with this id."""
        return self._get_appearance_table(view).table.get_appearance(id)

    def fill_scene(self, scene: KernelArguments, view: View, device: DeviceGeometry) -> None:
        """Set the fields of a zero-initialized `struct Scene` for `view`."""
        appearances = self._get_appearance_table(view).arguments
        scene.update(geometry=device.arguments, appearances=appearances)
        _fill_scene(scene, view, Camera.from_view(view))

    def draw(
        self,
        view: View,
        buffers: Buffers,
        *,
        sample: int | None = None,
        rows: range | None = None,
        film: Film | None = None,
        highlights: Array | None = None,
    ) -> None:
        """Launch the kernels that draw `view`. They may still be running when this returns.

        Args:
            view: A resolved view.
            buffers: A buffer for each name in PIXEL_FORMATS, and optionally for those in
                TRANSPARENCY_FORMATS and for "picks". Each holds at least `view.size` pixels.
            sample: Index from 0 of the sample to add to the average; None for a single sample.
                A sample must be complete before the next one starts.
            rows: A band of rows that starts at a multiple of TILE_HEIGHT; None for all rows.
                Bands must be drawn from top to bottom.
            film: Intermediate buffers. Images whose launches interleave need one each.
            highlights: SensorHighlight records, from `SensorHighlights.get_highlights`.
        """
        width, height = view.size
        rows = rows or range(height)
        film = film or self._resources.film
        camera = Camera.from_view(view)
        appearances = self._get_appearance_table(view)
        pipeline = self._select_pipeline(view, camera, appearances)
        pipeline.compile_kernels()
        selected_ids = self._get_selected_ids(view.selected)
        needs_postprocess = view.edges or view.slice or selected_ids

        params = self._copy_params_template(pipeline, appearances, view.shade, view.background)
        scene = params["scene"]
        _fill_scene(scene, view, camera)
        if pipeline.has_float_pairs:
            _encode_scene(scene)
        film_params = params["film"]
        film_params["width"] = width
        film_params["height"] = height
        if pipeline.has_beams and not view.slice:  # a GPU builds them during the code below
            pipeline.kernels[1](params, *attach_beams(params, film, view.size, rows, self.backend))

        occlusion = has_occlusion(view)
        params["occlusion"] = occlusion
        params["edges_only"] = not (
            view.edges or view.slice or occlusion or view.is_translucent or view.grid
        )
        params["overlap_colour"] = PACKED_OVERLAP_COLOUR if has_overlap_painting(view) else 0
        film_params["colour"] = _to_raw_pointer(buffers["colour"])
        film_params["depth"] = buffers["depth"]
        film_params["volume"] = buffers["volume"]
        if sample is not None:
            film_params["sample"] = sample
            film_params["sum"] = film.get_sample_sums(width * height)
        if needs_postprocess:
            film_params["gbuffer"] = film.get_gbuffer(width * height)
        if highlights is not None:
            params["highlights"] = film.upload_highlights(highlights)
            params["highlight_count"] = len(highlights)
        if view.draws_grid:
            params["grid"] = create_grid_params(view, self.backend, buffers.get("picks"))
        if not sample:
            for name in TRANSPARENCY_FORMATS.keys() & buffers.keys():
                params[name] = _to_raw_pointer(buffers[name])
            if view.slice:
                params["legend_counters"] = film.get_legend_counters(
                    appearances.table, reset=rows.start == 0
                )

        pipeline.kernels[0](params, *get_thread_range(width, rows, self.backend))
        if needs_postprocess:
            self._launch_postprocess(view, camera, params, rows, selected_ids)

    def get_compile_task(self, view: View) -> Callable[[], None] | None:
        """Return a function that compiles the kernels for `view`, or None if they are compiled.

        The function may run on any thread.
        """
        appearances = self._get_appearance_table(view)
        pipeline = self._select_pipeline(view, Camera.from_view(view), appearances)
        needs_postprocess = view.edges or view.slice or view.selected
        is_postprocess_ready = not needs_postprocess or self.backend.has_kernel(POSTPROCESS_KERNEL)
        if pipeline.kernels and is_postprocess_ready:
            return None

        def compile_kernels() -> None:
            pipeline.compile_kernels()
            if needs_postprocess:
                self.backend.get_kernel(POSTPROCESS_KERNEL)

        return compile_kernels

    def get_annotations(self, view: View, film: Film | None = None) -> tuple[AnnotationImage, ...]:
        """Return the annotations of `view`. A legend describes the last sample 0 on `film`."""
        legend = (film or self._resources.film).get_legend() if view.slice else ()
        return create_annotations(view, legend)

    def allocate_buffers(
        self, size: tuple[int, int], formats: BufferFormats = PIXEL_FORMATS
    ) -> dict[str, DeviceArray]:
        """Return one uninitialized (H, W, ...) array per format, where `size` is (W, H)."""
        width, height = size
        return {
            name: self.backend.empty((height, width, *pixel_shape), dtype)
            for name, (dtype, pixel_shape) in formats.items()
        }

    def render_grid_picks(self, view: View) -> Array:
        """Return a (height, width) host array of GridPick: the voxel that each pixel shows."""
        width, height = view.size
        dtype = get_dtypes("double")["GridPick"]
        buffers = self.allocate_buffers(view.size)
        buffers["picks"] = self.backend.zeros((height * width,), dtype)
        self.draw(view, buffers, film=Film(self.backend))
        return self.backend.to_host(buffers["picks"], dtype).reshape(height, width)

    def render_image(
        self,
        view: View,
        samples: int = 1,
        *,
        on_device: bool = False,
        annotate: bool = True,
        highlights: Array | None = None,
    ) -> Picture:
        """Render a resolved view and wait for the result. The arguments are those of `render`."""
        needs_layers = view.is_translucent and not annotate
        formats = PIXEL_FORMATS | (TRANSPARENCY_FORMATS if needs_layers else {})
        buffers = self.allocate_buffers(view.size, formats)
        film = Film(self.backend)
        for index in range(samples):
            sample = index if samples > 1 else None
            self.draw(view, buffers, sample=sample, film=film, highlights=highlights)
        self.backend.synchronize()

        annotations = self.get_annotations(view, film)
        if annotate:
            self._paste_annotations(annotations, buffers["colour"])
            annotations = ()
        if not on_device:
            buffers = {name: self.backend.to_host(buffer) for name, buffer in buffers.items()}
        layers = {name: buffers[name] for name in TRANSPARENCY_FORMATS if name in buffers}
        return Picture(
            buffers["colour"], buffers["depth"], buffers["volume"], view, layers, annotations
        )

    def _paste_annotations(
        self, annotations: tuple[AnnotationImage, ...], rgba: DeviceArray
    ) -> None:
        for annotation in annotations:
            height, width = annotation.rgba.shape[:2]
            top, left = annotation.top, annotation.left
            region = rgba[top : top + height, left : left + width]  # clipped to the image
            visible_part = annotation.rgba[: region.shape[0], : region.shape[1]]
            region[...] = self.backend.to_device(visible_part)

    def _get_appearance_table(self, view: View) -> DeviceAppearanceTable:
        styling = Styling.from_view(view)
        appearances = self._resources.appearances
        if appearances is None or appearances.styling != styling:
            self.backend.synchronize()  # a pending launch may be reading the previous table
            appearances = DeviceAppearanceTable(
                self.geometry, self.scene_defaults.drawn, styling, self.backend
            )
            self._resources.appearances = appearances
        return appearances

    def _copy_params_template(self, *arguments: Any) -> KernelArguments:
        """Return a copy of `_create_params_template(*arguments)`, which is usually cached."""
        template = self._resources.template
        if template is None or template[0] != arguments:
            template = self._resources.template = arguments, _create_params_template(*arguments)
        return template[1].copy()

    def _get_selected_ids(self, path: str | None) -> range:
        cached_path, ids = self._resources.selection
        if path != cached_path:
            ids = range(0)
            if path:
                with suppress(InputError):  # `resolve_view` warns about a missing path
                    ids = self.geometry.get_subtree_ids(self.geometry.find(path))
            self._resources.selection = path, ids
        return ids

    def _select_pipeline(
        self, view: View, camera: Camera, appearances: DeviceAppearanceTable
    ) -> RenderPipeline:
        """Return the kernels of `view` in float32, or in float64 if a pixel is too small."""
        pixel_size = camera.get_pixel_size(camera.focus)
        min_pixel_size = max(
            FLOAT_RESOLUTION * appearances.max_drawn_coordinate, MIN_FLOAT_ANGLE * camera.focus
        )
        if has_overlap_painting(view):
            margin = OVERLAP_MARGIN * FLOAT_RESOLUTION * appearances.max_coordinate
            min_pixel_size = max(min_pixel_size, min(margin, MAX_FLOAT64_OVERLAP_PIXEL))
        needs_double = view.slice or pixel_size < min_pixel_size
        precision: Precision = "double" if needs_double else "float"
        device = get_device_geometry(self.geometry, self.backend, precision)
        key = device, select_render_kernel(view)
        if key not in self._resources.pipelines:
            self._resources.pipelines[key] = RenderPipeline(self.geometry, *key)
        return self._resources.pipelines[key]

    def _launch_postprocess(
        self,
        view: View,
        camera: Camera,
        render_params: KernelArguments,
        rows: range,
        selected_ids: range,
    ) -> None:
        """Draw the edges and the selection's outline on the band that was just rendered."""
        width, height = view.size
        line_width = max(1, round(height / HEIGHT_PER_LINE_WIDTH))
        params = KernelArguments(
            "PostprocessParams",
            film=render_params["film"],
            camera=tuple(vars(camera).values()),
            line_width=line_width,
            edges=view.edges or view.slice,
            selected_first=selected_ids.start,
            selected_end=selected_ids.stop,
            outline_colour=pack_colour(SELECTION_COLOUR),
            overlap_colour=render_params["overlap_colour"],
        )
        # The last rows of a band need their neighbours, so they are processed with the next band.
        first_row, end_row = (
            row if row == height else max(row - line_width, 0) for row in (rows.start, rows.stop)
        )
        if first_row < end_row:
            self.backend.get_kernel(POSTPROCESS_KERNEL)(params, first_row * width, end_row * width)
