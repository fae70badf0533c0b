"""Where a geometry's surfaces and sensors are, apart from the values of its properties."""

from dataclasses import dataclass

import msgspec

from ..core.weak_cache import host_cache
from ..geometry.geometry import Geometry
from ..geometry.model import Material, OpticalSurface
from .materials import SPECTRA
from .surfaces import is_detecting_surface

SPECTRUM_NAMES = frozenset(name for names in SPECTRA for name in names)


@dataclass(frozen=True, eq=False)
class SurfaceLayout:
    """One object for all geometries that have the same base, skins, borders and kinds of sensor.

    It is the cache key, with `geometry.base`, of the tables that a changed value leaves valid.
    """

    used_materials: list[int]  # ascending indices
    used_surfaces: list[int]


def is_scintillator(material: Material) -> bool:
    """Return whether `material` declares an emission spectrum, even an invalid one."""
    return not SPECTRUM_NAMES.isdisjoint([*material.properties, *material.property_errors])


def _get_traits(surface: OpticalSurface) -> tuple[bool, bool]:
    return is_detecting_surface(surface), surface.is_film


def _find_layout(geometry: Geometry) -> SurfaceLayout:
    description = geometry.model.description

    def create_layout() -> SurfaceLayout:
        surfaces = {skin.surface for skin in description.skins}
        surfaces |= {border.surface for border in description.borders}
        materials = {volume.material for volume in geometry.volumes}
        return SurfaceLayout(sorted(materials), sorted(surfaces))

    # Most definitions are those of the base, whose results are therefore computed only once.
    base = geometry.base.model.description
    base_traits = host_cache.get(
        geometry.base,
        _get_traits,
        lambda: {id(surface): _get_traits(surface) for surface in base.surfaces},
    )
    key = (
        description.skins,
        description.borders is base.borders or description.borders,
        [base_traits.get(id(surface)) or _get_traits(surface) for surface in description.surfaces],
        list(map(is_scintillator, description.materials)),
        description.sensor_globs,
    )
    return host_cache.get(
        geometry.base, (SurfaceLayout, msgspec.msgpack.encode(key)), create_layout
    )


def get_surface_layout(geometry: Geometry) -> SurfaceLayout:
    return host_cache.get(geometry, SurfaceLayout, lambda: _find_layout(geometry))
