"""<paramvol>: copies of one volume, each with an explicit transform and explicit dimensions."""

import math

from msgspec.structs import replace

from ...geometry.affine import create_affine
from ...geometry.model import Solid
from ...geometry.solids.revolved import normalize_deltaphi
from .copies import Copy
from .document import Element
from .primitives import read_parameters
from .scope import Scope

PARAMETERISED_KINDS = (
    "box trd trap tube cone sphere orb torus ellipsoid para polycone polyhedra hype".split()
)
DIMENSION_TAGS = [f"{kind}_dimensions" for kind in PARAMETERISED_KINDS]
# By kind and parameter: the attribute of <kind_dimensions>, where it differs from that of <kind>.
DIMENSION_ATTRIBUTES = {
    "tube": {
        "rmin": "InR",
        "rmax": "OutR",
        "z": "hz",
        "startphi": "StartPhi",
        "deltaphi": "DeltaPhi",
    },
    "polycone": {"startphi": "startPhi", "deltaphi": "openPhi"},
    "polyhedra": {"startphi": "startPhi", "deltaphi": "openPhi", "numsides": "numSide"},
}


def read_parameterised(scope: Scope, element: Element, solid: Solid) -> list[Copy]:
    """Return a copy of `solid` for each <parameters> element under `element`."""
    copies = []
    for child in scope.iterate_children(element):
        if child.tag == "parameterised_position_size":
            copies += read_parameterised(scope, child, solid)
        elif child.tag == "parameters":
            vectors, children = scope.read_pose(child, *DIMENSION_TAGS)
            matrix = create_affine(vectors["position"], vectors["rotation"], passive=True)
            resized_solid = solid
            for dimensions in children.values():
                resized_solid = _read_dimensions(scope, dimensions, solid)
            copies.append((matrix, resized_solid))
    return copies


def _read_dimensions(scope: Scope, element: Element, solid: Solid) -> Solid:
    kind = solid.kind
    if element.tag != f"{kind}_dimensions":
        raise scope.create_error(
            element, f"the tag must match the volume's solid '{solid.name}', which is a {kind}"
        )
    parameters, rows = read_parameters(scope, element, kind, DIMENSION_ATTRIBUTES.get(kind))
    if rows:
        rows = rows[: scope.read_integer(element, "numRZ", len(rows))]
    if kind == "polyhedra" and parameters["numsides"] >= 1:
        # Here, unlike in <polyhedra>, Geant4 measures radii to the corners.
        deltaphi = normalize_deltaphi(parameters["deltaphi"])
        apothem_ratio = math.cos(deltaphi / parameters["numsides"] / 2)
        rows = [(rmin * apothem_ratio, rmax * apothem_ratio, z) for rmin, rmax, z in rows]
    elif kind in ("para", "hype"):
        # Geant4 11.4 overwrites each of these values with its unit. A para is then still a valid
        # solid, which Geant4 simulates; a hype has no thickness.
        outcome = "is read the same way" if kind == "para" else "keeps the values in the file"
        scope.warn(
            next(element.iterancestors("paramvol")),
            f"Geant4 11.4 reads every value in <{element.tag}> as 1; the solid {outcome}",
        )
        if kind == "para":
            length_unit = scope.read_unit(element, "lunit", None)
            angle_unit = scope.read_unit(element, "aunit", None)
            parameters = dict.fromkeys("xyz", length_unit)
            parameters |= dict.fromkeys(("alpha", "theta", "phi"), angle_unit)
    return replace(solid, parameters=parameters, rows=rows)
