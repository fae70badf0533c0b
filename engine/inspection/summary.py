"""Summary statistics of a geometry."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from ..readers.loader import GeometryLike, load


def info(geometry: GeometryLike) -> dict[str, Any]:
    """Summarize the part of a geometry that is reachable from its world volume.

    As in Geant4, a reflected volume counts as a separate logical volume.

    Args:
        geometry: A Geometry, or anything that `load` accepts.

    Returns:
        A JSON-compatible dictionary: the name of the "world"; the counts "logical_volumes",
        "placed_volumes", "triangles", "optical_surfaces" and "solids" (by kind); the hierarchy's
        "depth"; the names of the "materials"; the world's "extent" (two corners in mm); and the
        reader's "warnings" and "omitted" items.
    """
    geometry = load(geometry)
    description = geometry.model.description
    volumes = geometry.volumes
    logical_volumes = {
        (volumes[index].logical, is_mirrored)
        for index, is_mirrored in np.argwhere(geometry.copy_counts).tolist()
    }
    world_extent = geometry.tables.solid_extents[-1]
    return {
        "world": volumes[-1].name,
        "logical_volumes": len(logical_volumes),
        "placed_volumes": geometry.placed_volumes,
        "depth": geometry.tables.capacities["MAX_DEPTH"] - 2,
        "solids": dict(Counter(solid.kind for solid in description.solids).most_common()),
        "triangles": sum(len(mesh.triangles) for mesh in geometry.model.meshes),
        "materials": sorted({description.materials[volume.material].name for volume in volumes}),
        "optical_surfaces": len(description.skins) + len(description.borders),
        "extent": [world_extent["low"].tolist(), world_extent["high"].tolist()],
        "warnings": list(description.warnings),
        "omitted": msgspec.to_builtins(description.omitted),
    }
