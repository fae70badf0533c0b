"""Heuristics for a geometry's default view: the visible volumes, the framed box and the up axis."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, Vector
from ..core.weak_cache import host_cache
from ..geometry.extents import transform_extents
from ..geometry.geometry import Geometry
from ..geometry.model import Material
from .palette import has_keyword

MAX_GAS_DENSITY = 0.01  # g/cm3
GAS_KEYWORDS = "air|vacuum|galactic|gas|nitrogen|helium"
LIQUID_KEYWORDS = "water|h2o|argon|xenon|liquid|lar|lxe|oil|ls"
GROUND_KEYWORDS = "rock|dirt|soil|earth|overburden|concrete|shotcrete|backfill|gravel"
MIN_CONTAINER_ALPHA = 0.2  # a small mother volume with a lower alpha in the file is hidden
# A transparent or liquid volume larger than this fraction of the detector is its bulk medium.
BULK_SIZE_FRACTION = 0.2
OUTLIER_FRACTION = 0.04  # of the copies, at each end of each axis, that lie outside the core
MAX_SIZE_TO_CORE_RATIO = 5.0  # everything is framed if it is at most this many times the core
CORE_MARGIN = 0.4  # of the core's size; volumes within this margin are framed with the core
# Up to this many placed volumes, everything is framed, and only containers are hidden as media.
MAX_SIMPLE_VOLUME_COUNT = 100
SAMPLE_COUNT = 2000  # of random copies that locate the core


@dataclass(frozen=True)
class SceneDefaults:
    drawn: Array  # (V,) bool: whether each volume is drawn by default
    low: Array  # (3,) corners of the box to frame, in mm
    high: Array
    up: Vector


def _is_gas(material: Material) -> bool:
    if material.density is None:
        return has_keyword(material.name, GAS_KEYWORDS)
    return material.state == "gas" or material.density < MAX_GAS_DENSITY


def _is_liquid(material: Material) -> bool:
    return material.state == "liquid" or has_keyword(material.name, LIQUID_KEYWORDS)


def _sample_world_bounds(geometry: Geometry, volumes: Array) -> tuple[Array, Array]:
    """Return (N, 3) low and high corners in the world of a random copy of each of N `volumes`."""
    placements = geometry.model.placements
    mothers, records = geometry.mother_daughter_pairs
    world = len(geometry.volumes) - 1
    first_pairs = np.searchsorted(placements["volume"][records], np.arange(world + 2))
    rng = np.random.default_rng(0)
    matrices = np.tile(np.eye(4), (len(volumes), 1, 1))
    ancestors = volumes.copy()
    while (active := np.flatnonzero(ancestors != world)).size:
        pairs = rng.integers(first_pairs[ancestors[active]], first_pairs[ancestors[active] + 1])
        matrices[active, :3] = placements["matrix"][records[pairs]] @ matrices[active]
        ancestors[active] = mothers[pairs]
    return transform_extents(geometry.tables.solid_extents[volumes], matrices[:, :3])


def _compute_framed_box(geometry: Geometry, drawn: Array) -> tuple[Array, Array]:
    """Return the corners of a box around the core, where most drawn copies are."""
    drawn_volumes = np.flatnonzero(drawn)
    cumulative_weights = np.cumsum(np.sqrt(geometry.copy_counts[drawn_volumes].sum(axis=1)))
    quantiles = np.linspace(0, cumulative_weights[-1], SAMPLE_COUNT)
    sampled_volumes = drawn_volumes[np.searchsorted(cumulative_weights, quantiles)]
    low, high = _sample_world_bounds(geometry, np.concatenate([sampled_volumes, drawn_volumes]))

    core_low = np.quantile(low[:SAMPLE_COUNT], OUTLIER_FRACTION, axis=0)
    core_high = np.quantile(high[:SAMPLE_COUNT], 1 - OUTLIER_FRACTION, axis=0)
    core_size = (core_high - core_low).max()
    total_size = (high.max(axis=0) - low.min(axis=0)).max()
    is_simple = geometry.placed_volumes <= MAX_SIMPLE_VOLUME_COUNT
    if is_simple or total_size <= MAX_SIZE_TO_CORE_RATIO * core_size:
        return low.min(axis=0), high.max(axis=0)

    margin = CORE_MARGIN * core_size
    is_near = ((low >= core_low - margin) & (high <= core_high + margin)).all(axis=1)
    return (
        np.minimum(core_low, low[is_near].min(axis=0, initial=np.inf)),
        np.maximum(core_high, high[is_near].max(axis=0, initial=-np.inf)),
    )


def _hide(drawn: Array, *masks: Array) -> Array:
    """Clear each mask from `drawn` in turn, skipping any that would leave nothing drawn."""
    for mask in masks:
        remaining = drawn & ~mask
        if remaining.any():
            drawn = remaining
    return drawn


def _hide_envelopes(geometry: Geometry, drawn: Array, candidates: Array) -> Array:
    """Hide the `candidates` whose mothers are all hidden and of the same material.

    Such a volume only groups its daughters.
    """
    mothers, records = geometry.mother_daughter_pairs
    daughters = geometry.model.placements["volume"][records]
    materials = np.array([volume.material for volume in geometry.volumes])
    has_other_material = materials[mothers] != materials[daughters]
    for _ in range(geometry.tables.capacities["MAX_DEPTH"]):
        is_distinct = np.zeros(len(drawn), bool)
        is_distinct[daughters[drawn[mothers] | has_other_material]] = True
        drawn = _hide(drawn, ~is_distinct & candidates)
    return drawn


def _compute_scene_defaults(geometry: Geometry) -> SceneDefaults:
    volumes = geometry.volumes
    materials = geometry.model.description.materials
    material_indices = np.array([volume.material for volume in volumes])
    # Each of these arrays has one element per volume.
    is_world = np.arange(len(volumes)) == len(volumes) - 1
    has_daughters = np.array([volume.count > 0 for volume in volumes])
    alpha = np.array([volume.colour[3] if volume.colour else 1.0 for volume in volumes])
    is_gas = np.array([_is_gas(m) for m in materials])[material_indices]
    is_liquid = np.array([_is_liquid(m) for m in materials])[material_indices]
    is_transparent = np.array(["RINDEX" in m.properties for m in materials])[material_indices]
    is_ground = np.array([has_keyword(m.name, GROUND_KEYWORDS) for m in materials])[
        material_indices
    ]

    drawn = _hide(np.ones(len(volumes), bool), is_world, alpha == 0, is_gas & has_daughters, is_gas)
    # A first estimate of the detector's size, against which bulk media are recognized.
    low, high = _compute_framed_box(geometry, _hide(drawn, is_ground))

    extents = geometry.tables.solid_extents
    sizes = extents["high"] - extents["low"]
    is_large = sizes.min(axis=1) > BULK_SIZE_FRACTION * np.sort(high - low)[1]
    is_medium = is_large & (is_liquid | is_transparent)
    is_faint = ~is_large & (alpha < MIN_CONTAINER_ALPHA)
    drawn = _hide(drawn, (is_medium | is_ground | is_faint) & has_daughters)
    if geometry.placed_volumes > MAX_SIMPLE_VOLUME_COUNT:
        drawn = _hide(drawn, is_medium, is_ground)
    drawn = _hide_envelopes(geometry, drawn, has_daughters | is_liquid)

    # Beam lines run along z with y up, as Geant4 draws them; the axis of a tank is vertical.
    is_round = np.isclose(extents["radius"][:, None], extents["high"][:, :2]).all(axis=1)
    is_tank = is_medium & is_liquid & is_round & (sizes[:, 2] < 2 * sizes[:, 0])
    up = (0.0, 0.0, 1.0) if is_tank.any() else (0.0, 1.0, 0.0)
    return SceneDefaults(drawn, *_compute_framed_box(geometry, drawn), up)


def get_scene_defaults(geometry: Geometry) -> SceneDefaults:
    """Return the defaults of `geometry`, which are computed on first use."""
    return host_cache.get(geometry, SceneDefaults, lambda: _compute_scene_defaults(geometry))
