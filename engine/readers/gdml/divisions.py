"""<divisionvol>: copies that partition the mother's solid along one axis, by Geant4's rules."""

import math
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from ...geometry.affine import IDENTITY, create_z_rotation
from ...geometry.model import Solid
from ...geometry.solids.faceted import get_axis_slopes
from ...geometry.solids.revolved import normalize_deltaphi
from .copies import Copy, check_copy_count, create_translation, resize_solid
from .document import Element
from .scope import Scope, format_attribute

AXES = {"kXAxis": "x", "kYAxis": "y", "kZAxis": "z", "kRho": "rho", "kPhi": "phi"}
PLANAR_KINDS = ("box", "trd", "para")
REVOLVED_KINDS = ("tube", "cone", "polycone", "polyhedra")
DIVISIBLE_KINDS = {
    "x": PLANAR_KINDS,
    "y": PLANAR_KINDS,
    "z": PLANAR_KINDS + REVOLVED_KINDS,
    "rho": REVOLVED_KINDS,
    "phi": REVOLVED_KINDS,
}
LENGTH_TOLERANCE = 1e-9  # mm
FULL_CIRCLE_TOLERANCE = 5e-10  # rad
ROUNDING_TOLERANCE = 1e-5  # relative: a width that an exporter wrote with six digits

ZPlane = tuple[float, ...]  # rmin, rmax and z, in mm


@dataclass(frozen=True)
class Division:
    axis: str
    count: int
    width: float  # mm, or rad along phi
    offset: float  # in the unit of `width`
    splits_at_zplanes: bool  # a polycone or polyhedra, divided along z with no width
    has_trap_copies: bool  # strips of a tapered trd follow its sides only if declared as traps

    def create_copies(self, mother: Solid) -> list[Copy]:
        """Return the copies in `mother`, which an outer division may have resized."""
        starts = [self.offset + index * self.width for index in range(self.count)]
        if self.axis == "phi":
            sector = _create_sector(mother, self)
            return [(create_z_rotation(angle), sector) for angle in starts]
        if self.axis == "rho":
            return [(IDENTITY, _create_ring(mother, self, index)) for index in range(self.count)]
        if mother.rows:
            return _divide_zplanes(mother, self, starts)
        return [_create_slice(mother, self, start) for start in starts]


def read_division(scope: Scope, element: Element, mother: Solid, daughter: Solid) -> Division:
    """Read a <divisionvol>. A missing number or width is computed from `mother` as declared."""
    axis = AXES.get(element.get("axis"))
    axis_attribute = format_attribute(element, "axis")
    if axis is None:
        raise scope.create_error(element, f"{axis_attribute} must be one of {', '.join(AXES)}")
    if mother.kind not in DIVISIBLE_KINDS[axis]:
        raise scope.create_error(
            element,
            f"a {mother.kind} cannot be divided along {axis_attribute}; the mother must be one of "
            f"{', '.join(DIVISIBLE_KINDS[axis])}",
        )
    unit = scope.read_unit(element, "unit", None)
    width = unit * scope.read_number(element, "width")
    offset = unit * scope.read_number(element, "offset")
    count = scope.read_integer(element, "number")
    extent = _get_axis_extent(mother, axis)
    is_along_zplanes = axis == "z" and bool(mother.rows)
    splits_at_zplanes = is_along_zplanes and not width

    if mother.kind == "polyhedra" and axis == "phi":  # always one copy for each side
        count = int(mother.parameters["numsides"])
        width = offset = 0.0
    else:
        width = _validate_width(scope, element, count, width, offset, extent)
    if mother.kind == "trd" and axis == "y":
        extent = mother.parameters["y1"]  # Geant4 divides the length of the lower end
    count = count or int(min((extent - offset) / width, 2**31))
    check_copy_count(scope, element, count)
    width = width or (extent - offset) / count

    division = Division(axis, count, width, offset, splits_at_zplanes, daughter.kind == "trap")
    if splits_at_zplanes and count >= len(mother.rows):
        raise scope.create_error(
            element, f"number={count} exceeds the mother's {len(mother.rows) - 1} sections in z"
        )
    if is_along_zplanes and not splits_at_zplanes and _find_section(mother, division) is None:
        raise scope.create_error(
            element,
            f"{count} copies of width={width:g} at offset={offset:g} must all lie between one pair "
            "of the mother's z planes",
        )
    return division


def _validate_width(
    scope: Scope, element: Element, count: int, width: float, offset: float, extent: float
) -> float:
    """Return `width`, reduced if the copies exceed the mother's `extent` by a rounding error."""
    if width < 0 or not (width or count > 0) or offset >= extent:
        raise scope.create_error(
            element,
            f"number or width must be positive, width must not be negative, and offset must be "
            f"less than the mother's extent {extent:g}; got number={count}, width={width:g}, "
            f"offset={offset:g}",
        )
    end = offset + count * width
    if not count or end <= extent + LENGTH_TOLERANCE:
        return width
    excess = end - extent
    cause = (
        f"number={count} copies of width={width:g} at offset={offset:g} overfill the mother's "
        f"extent {extent:g} by {excess:g}"
    )
    if excess > ROUNDING_TOLERANCE * extent:
        raise scope.create_error(element, cause)
    scope.warn(element, f"{cause}, which Geant4 rejects; the width is reduced to fit")
    return (extent - offset) / count


def _get_corner_ratio(solid: Solid) -> float:
    """Return a polyhedra's corner radius over its side radius. Geant4 divides the former."""
    parameters = solid.parameters
    if solid.kind != "polyhedra" or parameters["numsides"] < 1:
        return 1.0
    return 1 / math.cos(normalize_deltaphi(parameters["deltaphi"]) / parameters["numsides"] / 2)


def _get_axis_extent(solid: Solid, axis: str) -> float:
    """Return the length (mm) or angle (rad) of `solid` along `axis`."""
    parameters = solid.parameters
    if axis == "phi":
        return normalize_deltaphi(parameters["deltaphi"])
    if solid.kind in ("polycone", "polyhedra"):
        if not solid.rows:
            return 0.0
        rmin, rmax, first_z = solid.rows[0]
        if axis == "z":
            return abs(solid.rows[-1][2] - first_z)
        return (rmax - rmin) * _get_corner_ratio(solid)
    if axis == "rho":
        suffix = "" if solid.kind == "tube" else "1"
        return parameters[f"rmax{suffix}"] - parameters[f"rmin{suffix}"]
    if axis in parameters:
        return parameters[axis]
    return (parameters[f"{axis}1"] + parameters[f"{axis}2"]) / 2


def _create_sector(mother: Solid, division: Division) -> Solid:
    parameters = mother.parameters
    is_full_circle = normalize_deltaphi(parameters["deltaphi"]) > math.tau - FULL_CIRCLE_TOLERANCE
    ignores_startphi = is_full_circle and mother.kind in ("tube", "cone")
    startphi = 0.0 if ignores_startphi else parameters["startphi"]
    startphi += division.offset * (mother.kind == "cone")  # Geant4 adds it twice for a cone
    sector = resize_solid(mother, startphi=startphi, deltaphi=division.width)
    return resize_solid(sector, numsides=1.0) if mother.kind == "polyhedra" else sector


def _create_ring(mother: Solid, division: Division, index: int) -> Solid:
    offset = division.offset / _get_corner_ratio(mother)

    def get_radii(rmin: float, width: float) -> tuple[float, float]:
        return rmin + offset + index * width, rmin + offset + (index + 1) * width

    def divide_wall(rmin: float, rmax: float) -> tuple[float, float]:
        return get_radii(rmin, (rmax - rmin - offset) / division.count)

    parameters = mother.parameters
    if mother.rows:
        rows: list[ZPlane] = [(*divide_wall(rmin, rmax), z) for rmin, rmax, z in mother.rows]
        return replace(mother, rows=rows)
    if mother.kind == "tube":
        rmin, rmax = get_radii(parameters["rmin"], division.width)
        return resize_solid(mother, rmin=rmin, rmax=rmax)
    # The division's width applies to the lower end of a cone only.
    rmin1, rmax1 = get_radii(parameters["rmin1"], division.width)
    rmin2, rmax2 = divide_wall(parameters["rmin2"], parameters["rmax2"])
    return resize_solid(mother, rmin1=rmin1, rmax1=rmax1, rmin2=rmin2, rmax2=rmax2)


def _create_slice(mother: Solid, division: Division, start: float) -> Copy:
    """Return the copy that begins `start` mm from the mother's lower face along x, y or z."""
    axis = division.axis
    width = division.width
    parameters = mother.parameters
    extent = _get_axis_extent(mother, axis)
    centre = start + (width - extent) / 2
    matrix = create_translation(axis, centre)
    if mother.kind == "para":
        dx, dy = {
            "x": (1, 0),
            "y": (math.tan(parameters["alpha"]), 1),
            "z": get_axis_slopes(parameters["theta"], parameters["phi"]),
        }[axis]
        matrix = (*matrix[:3], centre * dx, *matrix[4:7], centre * dy, *matrix[8:])
    if mother.kind == "trd" and axis != "z":
        return matrix, _create_trd_strip(mother, division, start)
    sizes = {axis: width}
    # Interpolate the parameters that a cone or a trd has for each end, such as rmax1 and rmax2.
    for name in [key[:-1] for key in parameters if key.endswith("1")]:
        bottom = parameters[f"{name}1"]
        slope = (parameters[f"{name}2"] - bottom) / extent
        sizes[f"{name}1"] = bottom + slope * start
        sizes[f"{name}2"] = bottom + slope * (start + width)
    return matrix, resize_solid(mother, **sizes)


def _create_trd_strip(mother: Solid, division: Division, start: float) -> Solid:
    axis = division.axis
    width = division.width
    if not division.has_trap_copies:
        return resize_solid(mother, **{f"{axis}1": width, f"{axis}2": width})
    bottom = mother.parameters[f"{axis}1"]
    top = mother.parameters[f"{axis}2"]
    taper = (top - bottom) / (top + bottom)
    shear = (bottom - top) / 2 + taper * (division.offset + 2 * (start - division.offset) + width)
    sizes = mother.parameters | {f"{axis}1": width * (1 - taper), f"{axis}2": width * (1 + taper)}
    parameters = {
        "y1": sizes["y1"],
        "y2": sizes["y2"],
        "x1": sizes["x1"],
        "x2": sizes["x1"],
        "x3": sizes["x2"],
        "x4": sizes["x2"],
        "z": sizes["z"],
        "alpha1": 0.0,
        "alpha2": 0.0,
        "theta": math.atan(shear / sizes["z"]),
        "phi": math.pi / 2 if axis == "y" else 0.0,
    }
    return replace(mother, kind="trap", parameters=parameters)


def _find_section(mother: Solid, division: Division) -> tuple[ZPlane, ZPlane] | None:
    """Return the adjacent z planes that enclose all copies, or None if no pair does."""
    start = mother.rows[0][2] + division.offset
    end = start + division.count * division.width
    for lower, upper in pairwise(mother.rows):
        if lower[2] <= start < upper[2] and end <= upper[2] + LENGTH_TOLERANCE:
            return lower, upper
    return None


def _divide_zplanes(mother: Solid, division: Division, starts: list[float]) -> list[Copy]:
    sections = list(pairwise(mother.rows))[: division.count]
    if not division.splits_at_zplanes:
        lower, upper = _find_section(mother, division) or sections[0]

        def interpolate_plane(distance: float) -> ZPlane:
            fraction = (mother.rows[0][2] + distance - lower[2]) / (upper[2] - lower[2])
            rmin, rmax, z = (a + fraction * (b - a) for a, b in zip(lower, upper, strict=True))
            return max(rmin, 0.0), rmax, z

        sections = [
            (interpolate_plane(start), interpolate_plane(start + division.width))
            for start in starts
        ]
    copies = []
    for section in sections:
        centre = (section[0][2] + section[1][2]) / 2
        rows: list[ZPlane] = [(rmin, rmax, z - centre) for rmin, rmax, z in section]
        copies.append((create_translation("z", centre), replace(mother, rows=rows)))
    return copies
