"""Computes the camera and the cuts of a view that leaves them unspecified."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, get_box_corners, to_vector
from ..geometry.geometry import PlacedVolume
from ..geometry.match_graph import find_outermost_matches, warn_unmatched
from .appearance import find_missing_references
from .camera import Camera, is_parallel, normalize_vector
from .grids import get_grid_channel, load_view_grid
from .picture import Picture
from .renderer import Renderer
from .sections import get_phi_direction, normalize_plane
from .view import Cut, View

FILL_FRACTION = 0.86  # of the image that the framed box may cover
SLICE_FILL_FRACTION = 0.78  # smaller, to leave space for the axes
MIN_DISTANCE_FRACTION = 0.6  # of the distance at which the whole box is in view
MAX_FLAT_ASPECT = 0.15  # a box with a lower ratio of thickness to width is viewed face on
PREVIEW_HEIGHT = 72  # pixels, of the previews that select the cut and the distance
MIN_DIVERSITY_GAIN = 1.3  # the factor by which a cut must increase the diversity of volumes
MIN_VISIBLE_FRACTION = 0.8  # if less of the target is visible, what occludes it is cut away
MAX_FRAMED_COPIES = 500  # if more copies are isolated, the whole detector is framed
CUT_OFFSET_FRACTION = 1e-4  # of the box size; a cut through the exact centre often lies in a face


class _Bounds(NamedTuple):
    """An axis-aligned box in the world, in mm."""

    low: Array
    high: Array

    @property
    def centre(self) -> Array:
        return np.asarray((self.low + self.high) / 2)

    @property
    def size(self) -> Array:
        return np.asarray(self.high - self.low)

    @property
    def corners(self) -> Array:
        return get_box_corners(self.low, self.high)


class _CutScore(NamedTuple):
    """How much of the target a preview with `cuts` shows."""

    cuts: tuple[Cut, ...]
    pixel_count: int
    diversity: float


def _get_look_point(view: View, bounds: _Bounds) -> Array:
    return np.array(view.look) if view.look else bounds.centre


def _create_cut(normal: Array, distance: float) -> Cut:
    return (*to_vector(normal + 0.0), float(distance))  # adding 0.0 turns -0.0 into 0.0


def _get_half_heights(view: View, camera: Camera, offsets: Array) -> Array:
    """Return the minimum image half-height in mm that includes each of the (N, 3) `offsets`."""
    from_width = np.abs(offsets @ camera.right) * view.size[1] / view.size[0]
    return np.asarray(np.maximum(np.abs(offsets @ camera.up), from_width))


def _fit_to_points(
    view: View, points: Array, look: Array, eye_direction: Array, min_distance: float = 0.0
) -> View:
    """Place the eye along `eye_direction` from `look`, as close as keeps all `points` in view."""
    offsets = points - look
    radius = float(np.linalg.norm(offsets, axis=1).max()) or 1.0
    camera = Camera.from_view(view.but(eye=look + radius * eye_direction, look=look))
    half_slope = FILL_FRACTION * view.frustum_slope / 2
    distances = _get_half_heights(view, camera, offsets) / half_slope - offsets @ camera.forward
    distance = max(float(distances.max()), min_distance, 1e-3 * radius)
    if view.ortho:
        distance = max(distance, 1.01 * radius)
    return view.but(eye=look - distance * camera.forward, look=look)


def _render_preview(renderer: Renderer, view: View, cuts: tuple[Cut, ...]) -> Picture:
    width = min(max(1, round(PREVIEW_HEIGHT * view.size[0] / view.size[1])), 4 * PREVIEW_HEIGHT)
    preview_view = view.but(
        size=(width, PREVIEW_HEIGHT),
        cuts=cuts,
        overlaps=False,
        occlusion=False,
        edges=False,
        selected=None,
        grid=None,
    )
    return renderer.render_image(preview_view)


def _fit_to_visible_surface(renderer: Renderer, view: View, bounds: _Bounds) -> View:
    """Fit the surface that a preview shows within `bounds`. A sphere fills little of its box."""
    preview = _render_preview(renderer, view, view.cuts or ())
    camera = Camera.from_view(preview.view)
    width, height = preview.view.size
    rows, columns = np.nonzero(preview.volume >= 0)
    x = columns + 0.5 - width / 2
    y = height / 2 - rows - 0.5
    depths = preview.depth[rows, columns, None].astype(float)
    points = camera.unproject_pixel(x[:, None], y[:, None], depths)
    margin = CUT_OFFSET_FRACTION * bounds.size.max()
    points = points[
        ((points >= bounds.low - margin) & (points <= bounds.high + margin)).all(axis=1)
    ]
    if view.ortho or len(points) < PREVIEW_HEIGHT:
        return view
    min_distance = MIN_DISTANCE_FRACTION * camera.focus
    return _fit_to_points(view, points, np.array(view.look), -camera.forward, min_distance)


def _select_view_direction(up: Array, bounds: _Bounds) -> tuple[Array, Array]:
    """Return the unit vector towards the eye, and the normal of the box's front face.

    The front face is a side face, and the large one if the box is flat.
    """
    front_axis, side_axis = (axis for axis in range(3) if axis != np.argmax(np.abs(up)))
    if bounds.size[side_axis] < MAX_FLAT_ASPECT * bounds.size[front_axis]:
        front_axis, side_axis = side_axis, front_axis
    front = -np.eye(3)[front_axis]
    eye_direction = front - 0.55 * np.eye(3)[side_axis] + 0.42 * normalize_vector(up)
    return normalize_vector(eye_direction), front


def _compute_diversity(renderer: Renderer, ids: Array) -> float:
    """Return the effective number of logical volumes among `ids`: exp of their entropy."""
    _, counts = np.unique(renderer.geometry.get_volume_indices(ids), return_counts=True)
    if not len(ids):
        return 0.0
    fractions = counts / len(ids)
    return math.exp(-float(fractions @ np.log(fractions)))


def _create_central_cut(bounds: _Bounds, front: Array) -> Cut:
    centre_distance = front @ (bounds.low + bounds.high) / 2
    return _create_cut(front, centre_distance + CUT_OFFSET_FRACTION * abs(front @ bounds.size))


def _select_cuts(
    renderer: Renderer, view: View, bounds: _Bounds, front: Array, target: PlacedVolume | None
) -> tuple[Cut, ...]:
    """Return no cut, a cut in front of `bounds` or a cut through it, whichever shows the most."""
    target_ids = renderer.geometry.get_subtree_ids(target or renderer.geometry.placed(0))

    def score_cuts(*cuts: Cut) -> _CutScore:
        ids = _render_preview(renderer, view, cuts).volume
        ids = ids[(ids >= target_ids.start) & (ids < target_ids.stop)]
        return _CutScore(cuts, len(ids), _compute_diversity(renderer, ids))

    best = score_cuts()
    margin = CUT_OFFSET_FRACTION * bounds.size.max()
    for normal in (front, -Camera.from_view(view).forward):
        candidate = score_cuts(_create_cut(normal, (bounds.corners @ normal).max() + margin))
        is_occluded = best.pixel_count < MIN_VISIBLE_FRACTION * candidate.pixel_count
        if is_occluded or candidate.diversity > MIN_DIVERSITY_GAIN * best.diversity:
            best = candidate
    central = score_cuts(_create_central_cut(bounds, front))
    reveals_second_volume = best.diversity < 1.001 < central.diversity
    if reveals_second_volume or central.diversity > MIN_DIVERSITY_GAIN * best.diversity:
        best = central
    return best.cuts


def _get_section_direction(view: View) -> Array | None:
    """Return the direction from which the first cut, or else the wedge, is seen face on."""
    if view.cuts:
        return normalize_vector(np.array(view.cuts[0][:3]))
    if view.wedge:
        return get_phi_direction(view.wedge, view.wedge.start + view.wedge.span / 2)
    return None


def _get_framed_bounds(renderer: Renderer, view: View, target: PlacedVolume | None) -> _Bounds:
    geometry = renderer.geometry
    if target:
        return _Bounds(*geometry.get_world_bounds(target))
    if view.box and not view.box.remove:
        return _Bounds(np.array(view.box.low), np.array(view.box.high))
    if view.isolate and (ids := find_outermost_matches(geometry, view.isolate, MAX_FRAMED_COPIES)):
        copy_bounds = [geometry.get_world_bounds(geometry.placed(id)) for id in ids]
        lows, highs = zip(*copy_bounds, strict=True)
        return _Bounds(np.min(lows, axis=0), np.max(highs, axis=0))
    if view.draws_grid:
        grid = get_grid_channel(view).grid
        return _Bounds(np.array(grid.low), np.array(grid.high))
    return _Bounds(renderer.scene_defaults.low, renderer.scene_defaults.high)


def _create_grid_cut(view: View, bounds: _Bounds, front: Array, eye_direction: Array) -> Cut:
    """Return a cut at the grid's slice plane, if it is specified, or through the centre."""
    if not (view.grid_plane and view.grid_as == "slice"):
        return _create_central_cut(bounds, front)
    normal, distance = normalize_plane(view.grid_plane)
    sign = 1.0 if normal @ eye_direction >= 0 else -1.0
    return _create_cut(sign * normal, sign * distance + 0.0)


def _resolve_slice(view: View, bounds: _Bounds, up: Array) -> View:
    """Return a side view of the slice through `view.look`, or the centre of `bounds`."""
    _, front = _select_view_direction(up, bounds)
    look = _get_look_point(view, bounds)
    view = view.but(eye=look + bounds.size.max() * front, look=look, up=up, cuts=view.cuts or ())
    half_height = _get_half_heights(view, Camera.from_view(view), bounds.corners - look).max()
    return view.but(ortho=view.ortho or 2 * float(half_height) / SLICE_FILL_FRACTION)


def _resolve_with_eye(view: View, bounds: _Bounds, up: Array) -> View:
    """Complete a view that has an `eye`. The default target is the centre of `bounds`."""
    assert view.eye is not None
    look = _get_look_point(view, bounds)
    if view.look is None and math.dist(look, view.eye) <= 1e-9 * bounds.size.max():
        look = view.eye + np.array([bounds.size.max() / 2, 0.0, 0.0])
    if view.up is None and is_parallel(look - view.eye, up):
        up = np.array([0.0, up[2], up[1]])
    view = view.but(look=look, up=up, cuts=view.cuts or ())
    Camera.from_view(view)  # rejects an `up` that is parallel to the line of sight
    return view


def _frame_bounds(
    renderer: Renderer, view: View, bounds: _Bounds, up: Array, target: PlacedVolume | None
) -> View:
    """Return a view from outside `bounds`, with a cut if that shows more."""
    eye_direction, front = _select_view_direction(up, bounds)
    is_interior_visible = view.box or view.wedge or view.but(grid=None).is_translucent
    if view.cuts is None and view.draws_grid and not is_interior_visible:
        view = view.but(cuts=[_create_grid_cut(view, bounds, front, eye_direction)])

    section_direction = _get_section_direction(view)
    if section_direction is not None:
        cosine = section_direction @ eye_direction
        min_cosine = 0.3 if view.cuts and not view.draws_grid else 0.8
        if cosine < min_cosine:
            eye_direction = normalize_vector(eye_direction + (0.8 - cosine) * section_direction)
    look = _get_look_point(view, bounds)
    view = _fit_to_points(view.but(up=up), bounds.corners, look, eye_direction)

    likely_view = view.but(cuts=[_create_central_cut(bounds, front)]) if view.cuts is None else view
    with ThreadPoolExecutor() as pool:
        # The final image's kernel compiles in parallel with that of the previews.
        if renderer.backend.on_gpu and (compile_kernels := renderer.get_compile_task(likely_view)):
            pool.submit(compile_kernels)
        if view.cuts is None:
            cuts = (
                () if is_interior_visible else _select_cuts(renderer, view, bounds, front, target)
            )
            view = view.but(cuts=cuts)
        return view if view.draws_grid else _fit_to_visible_surface(renderer, view, bounds)


def resolve_view(renderer: Renderer, view: View) -> View:
    """Return `view` with `eye`, `look`, `up` and `cuts` computed where they are None.

    It also loads the view's grid, and warns about globs and paths that match nothing.
    """
    geometry = renderer.geometry
    load_view_grid(view)
    target = geometry.find(view.target) if view.target else None
    warn_unmatched(find_missing_references(geometry, view))
    bounds = _get_framed_bounds(renderer, view, target)
    up = np.array(view.up or renderer.scene_defaults.up)
    if view.eye is not None:
        return _resolve_with_eye(view, bounds, up)
    if view.slice:
        return _resolve_slice(view, bounds, up)

    if target:
        has_daughters = geometry.volumes[target.volume].count > 0
        if not (has_daughters or renderer.scene_defaults.drawn[target.volume]):
            view = view.but(show=(*view.show, target.path))  # otherwise nothing of it is drawn
    return _frame_bounds(renderer, view, bounds, up, target)
