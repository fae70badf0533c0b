"""Display names of volumes and materials."""

from ...engine import Geometry
from ...engine.geometry.globs import strip_pointer_suffixes


def get_material_name(geometry: Geometry, volume: int) -> str:
    return geometry.model.description.materials[geometry.volumes[volume].material].name


def get_name_and_material(geometry: Geometry, placement_id: int) -> tuple[str, str]:
    placed = geometry.placed(placement_id)
    name = placed.path.rpartition("/")[2]
    material = get_material_name(geometry, placed.volume)
    return strip_pointer_suffixes(name), strip_pointer_suffixes(material)
