"""Identification of the scintillation component, and thus the spectrum, of a genstep.

Opticks ignores `scnt`, and its applications pass the component, the component + 1, or always 1.
They all pass the component's decay time, so that identifies it.
"""

import re

import numpy as np

from ...backends.structs import get_constants
from ...core.arrays import Array
from ...geometry.geometry import Geometry
from ...geometry.model import Material

RETIRED_SCINTILLATION_TYPE = 5  # release 0.2.0 wrote it, with a 0-based component in `scnt`
COMPONENT_COUNT = 3
DECAY_TIME_TOLERANCE = 1e-5  # relative: gensteps are float32, and GDML has few digits
LEGACY_DECAY_TIMES = {"FASTTIMECONSTANT": 0, "SLOWTIMECONSTANT": 1}


def _match_decay_times(material: Material, decay_times: Array) -> Array:
    """Return (N, 3) bool: whether each decay time matches each component, for any particle type."""
    matches = np.zeros((len(decay_times), COMPONENT_COUNT), bool)
    for name, table in material.properties.items():
        name_match = re.fullmatch(r"[A-Z]*SCINTILLATIONTIMECONSTANT([123])", name)
        component = int(name_match[1]) - 1 if name_match else LEGACY_DECAY_TIMES.get(name)
        if component is not None and len(table) and len(table[0]) == 1:
            matches[:, component] |= np.isclose(decay_times, table[0][0], DECAY_TIME_TOLERANCE, 0)
    return matches


def _infer_components(material: Material, decay_times: Array, scnt: Array) -> Array:
    """Return the 0-based component of each genstep, from its decay time.

    If no decay time matches, or several do, `scnt` is read as 1-based. The default is the first
    component, whose spectrum Opticks always uses.
    """
    matches = _match_decay_times(material, decay_times)
    matches_scnt = scnt[:, None] == np.arange(1, COMPONENT_COUNT + 1)
    return np.asarray((2 * matches + matches_scnt).argmax(axis=1))


def resolve_components(gensteps: Array, is_retired: Array, geometry: Geometry) -> None:
    """Replace `scnt` in scintillation Genstep structs by the 0-based component, in place.

    `is_retired` marks those that had RETIRED_SCINTILLATION_TYPE.
    """
    rows = np.flatnonzero(
        (gensteps["kind"] == get_constants()["SCINTILLATION"]) & (gensteps["material"] >= 0)
    )
    if not rows.size:
        return
    words = gensteps["words"]
    scnt = words.view(np.int32)[rows, 1, 0]
    scnt_copy = words[rows, 1, 1]  # a float equal to `scnt` marks it as 1-based
    with np.errstate(invalid="ignore"):  # an unused word may hold any bits
        components = np.where(is_retired[rows], scnt, np.where(scnt_copy == scnt, scnt - 1, -1))
    unresolved = np.flatnonzero((components < 0) | (components >= COMPONENT_COUNT))
    materials = gensteps["material"][rows[unresolved]]
    for index in np.unique(materials).tolist():
        selected = unresolved[materials == index]
        components[selected] = _infer_components(
            geometry.model.description.materials[index], words[rows[selected], 2, 0], scnt[selected]
        )
    words.view(np.int32)[rows, 1, 0] = components
