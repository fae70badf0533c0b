"""Builders of the GDML solids of revolution.

Parameters have GDML's names. Lengths are in mm and angles in radians.
"""

import math
from collections.abc import Callable, Sequence

from ..affine import create_affine
from . import polygons
from .polygons import Point
from .profiles import ProfileVertex, build_phi_sector, build_profile_leaf, revolve_polygon
from .shapes import (
    Leaf,
    Shape,
    add_warning,
    build_half_spaces,
    build_intersection,
    check_dimensions,
    create_cylinder_extent,
    create_empty_shape,
    require_positive,
    require_radii,
    transform_shape,
)


def _build_cylindrical_shell(rmin: float, rmax: float, bottom: float, top: float) -> Leaf:
    require_radii(rmin, rmax)
    corners = [(rmin, bottom), (rmax, bottom), (rmax, top), (rmin, top)]
    return build_profile_leaf([ProfileVertex(r, z) for r, z in corners])


def _build_capped_profile(
    bottom: ProfileVertex, top: ProfileVertex, max_radius: float = 0.0
) -> Leaf:
    """Return the solid between the z axis and the edge from `bottom` to `top`, with flat ends."""
    vertices = [ProfileVertex(0.0, bottom.z), bottom, top, ProfileVertex(0.0, top.z)]
    return build_profile_leaf(vertices, max_radius=max_radius)


def _scale_y(shape: Shape, factor: float) -> Shape:
    return transform_shape(shape, create_affine(scale=(1.0, factor, 1.0)))


def build_tube(rmin: float, rmax: float, z: float, startphi: float, deltaphi: float) -> Shape:
    require_positive(z=z)
    if rmin == rmax > 0:  # ROOT writes these
        return create_empty_shape(f"rmin = rmax = {rmax:g} mm")
    leaf = _build_cylindrical_shell(rmin, rmax, -z / 2, z / 2)
    return build_phi_sector(leaf, leaf.extent, rmin, startphi, deltaphi)


def build_cut_tube(
    rmin: float, rmax: float, z: float, startphi: float, deltaphi: float, **normals: float
) -> Shape:
    """Return a tube with slanted ends. `normals` has lowX, lowY, lowZ, highX, highY and highZ."""
    require_positive(z=z)
    planes = []
    max_heights = []
    for end, sign in (("low", -1.0), ("high", 1.0)):
        normal = [normals[end + axis] for axis in "XYZ"]
        nx, ny, nz = (n / math.hypot(*normal) for n in normal) if any(normal) else (0, 0, sign)
        check_dimensions(sign * nz > 0, f"the {end} normal must point out of the tube")
        planes.append((nx, ny, nz, abs(nz) * z / 2))
        max_heights.append(z / 2 + rmax * math.hypot(nx, ny) / abs(nz))
    bottom, top = -max_heights[0], max_heights[1]
    extent = create_cylinder_extent(rmax, bottom, top)
    tube = _build_cylindrical_shell(rmin, rmax, 1.01 * bottom, 1.01 * top)
    cut_tube = build_intersection(
        build_intersection(tube, build_half_spaces(*planes)), extent=extent
    )
    return build_phi_sector(cut_tube, extent, rmin, startphi, deltaphi)


def build_cone(
    rmin1: float,
    rmax1: float,
    rmin2: float,
    rmax2: float,
    z: float,
    startphi: float,
    deltaphi: float,
) -> Shape:
    check_dimensions(z >= 0, f"z must be positive, not {z:g}")
    check_dimensions(
        max(rmax1, rmax2) > 0, f"rmax1 or rmax2 must be positive, not {rmax1:g} and {rmax2:g}"
    )
    thickness1, thickness2 = rmax1 - rmin1, rmax2 - rmin2
    # Geant4 accepts all of the following, and a negative rmin at one end.
    if not z:
        return create_empty_shape("z = 0")
    if max(thickness1, thickness2) <= 0:
        return create_empty_shape("rmin1 >= rmax1 and rmin2 >= rmax2")
    corners: list[Point] = [(rmin1, -z / 2), (rmax1, -z / 2), (rmax2, z / 2), (rmin2, z / 2)]
    if min(thickness1, thickness2) < 0:  # the solid ends where its inner and outer walls cross
        fraction = thickness1 / (thickness1 - thickness2)
        crossing = (rmin1 + fraction * (rmin2 - rmin1), (fraction - 0.5) * z)
        corners = [*(corners[:2] if thickness1 > 0 else corners[2:]), crossing]
    shape = revolve_polygon(polygons.clip_to_positive_x(corners), startphi, deltaphi)
    if (min_radius := min(rmin1, rmin2, rmax1, rmax2)) < 0:
        add_warning(shape, f"a radius is negative ({min_radius:g} mm); it is cut off at the axis")
    return shape


def build_from_zplanes(
    planes: Sequence[Point], build_shape: Callable[[Sequence[Point]], Shape]
) -> Shape:
    """Call `build_shape` with the (r, z) polygon around `planes`, rows of (rmin, rmax, z)."""
    check_dimensions(len(planes) >= 2, "it needs at least two zplanes")
    max_error = 0.0
    for rmin, rmax, z in planes:
        error = max(rmin - rmax, -rmin)
        problem = "is negative" if rmin < 0 else f"is more than rmax ({rmax:g})"
        check_dimensions(
            error <= polygons.ROUNDING_TOLERANCE, f"at z = {z:g} mm, rmin ({rmin:g}) {problem}"
        )
        max_error = max(max_error, error)
    outer = [(max(rmax, 0.0), z) for _, rmax, z in planes]
    inner = [(max(min(rmin, rmax), 0.0), z) for rmin, rmax, z in planes]
    if outer == inner and any(r for r, _ in outer):  # ROOT writes these
        return create_empty_shape("rmin = rmax at every zplane")
    shape = build_shape([*outer, *reversed(inner)])
    if max_error:
        add_warning(shape, f"rmin is outside [0, rmax] by {max_error:g} mm; it is clamped")
    return shape


def normalize_deltaphi(deltaphi: float) -> float:
    """Return a polycone's or polyhedra's `deltaphi`, or 2 pi if it is outside (0, 2 pi)."""
    return deltaphi if 0 < deltaphi < math.tau else math.tau


def build_generic_polycone(rows: Sequence[Point], startphi: float, deltaphi: float) -> Shape:
    """Return the solid of revolution of a polygon with (r, z) `rows`."""
    check_dimensions(len(rows) >= 3, "it needs at least three rzpoints")
    is_simple = polygons.is_triangulable(polygons.simplify_polygon(rows))
    check_dimensions(is_simple, polygons.SELF_INTERSECTION_MESSAGE)
    return revolve_polygon(rows, startphi, normalize_deltaphi(deltaphi))


def build_polycone(rows: Sequence[Point], startphi: float, deltaphi: float) -> Shape:
    """Return the solid of revolution through (rmin, rmax, z) `rows`."""
    return build_from_zplanes(
        rows, lambda points: revolve_polygon(points, startphi, normalize_deltaphi(deltaphi))
    )


def _create_sphere_vertex(r: float, theta: float, *, ends_arc: bool) -> ProfileVertex:
    # Multiples of pi / 2 must give exact zeros.
    sine, cosine = (x * (abs(x) > 1e-12) for x in (math.sin(theta), math.cos(theta)))
    return ProfileVertex(r * sine, r * cosine, (-1.0, 0.0, r * r) if ends_arc and r else None)


def build_sphere(
    rmin: float, rmax: float, startphi: float, deltaphi: float, starttheta: float, deltatheta: float
) -> Shape:
    if rmin == rmax > 0:  # ROOT writes these
        return create_empty_shape(f"rmin = rmax = {rmax:g} mm")
    require_radii(rmin, rmax)
    if starttheta == math.pi:
        return create_empty_shape("starttheta = 180 degrees")
    check_dimensions(
        0 <= starttheta < math.pi, f"starttheta must be from 0 to pi, not {starttheta:g} rad"
    )
    require_positive(deltatheta=deltatheta)
    endtheta = min(starttheta + deltatheta, math.pi)
    vertices = [
        _create_sphere_vertex(rmax, endtheta, ends_arc=False),
        _create_sphere_vertex(rmax, starttheta, ends_arc=True),
        _create_sphere_vertex(rmin, starttheta, ends_arc=False),
        _create_sphere_vertex(rmin, endtheta, ends_arc=True),
    ]
    if not rmin:  # the centre is one vertex, or none if it lies on the axis between both poles
        vertices = vertices[:3] if vertices[0].r or vertices[1].r else vertices[:2]
    has_equator = starttheta < math.pi / 2 < endtheta
    leaf = build_profile_leaf(vertices, max_radius=rmax if has_equator else 0)
    min_radius = min(vertex.r for vertex in vertices)
    return build_phi_sector(leaf, leaf.extent, min_radius, startphi, deltaphi)


def build_orb(r: float) -> Shape:
    require_positive(r=r)
    return build_sphere(0.0, r, 0.0, math.tau, 0.0, math.pi)


def build_ellipsoid(ax: float, by: float, cz: float, zcut1: float, zcut2: float) -> Shape:
    require_positive(ax=ax, by=by, cz=cz)
    bottom, top = (max(zcut1, -cz), min(zcut2, cz)) if zcut1 or zcut2 else (-cz, cz)
    check_dimensions(bottom < top, f"the cuts at z = {zcut1:g} and {zcut2:g} mm leave no volume")
    r_bottom, r_top = (ax * math.sqrt((1 - z / cz) * (1 + z / cz)) for z in (bottom, top))
    curve = (-((ax / cz) ** 2), 0.0, ax**2)
    spheroid = _build_capped_profile(
        ProfileVertex(r_bottom, bottom),
        ProfileVertex(r_top, top, curve),
        max_radius=ax if bottom < 0 < top else 0.0,
    )
    return _scale_y(spheroid, by / ax)


def build_elliptical_tube(dx: float, dy: float, dz: float) -> Shape:
    require_positive(dx=dx, dy=dy, dz=dz)
    return _scale_y(_build_cylindrical_shell(0.0, dx, -dz, dz), dy / dx)


def build_elliptical_cone(dx: float, dy: float, zmax: float, zcut: float) -> Shape:
    require_positive(dx=dx, dy=dy, zmax=zmax, zcut=zcut)
    half_z = min(zcut, zmax)
    cone = _build_capped_profile(
        ProfileVertex(dx * (zmax + half_z), -half_z), ProfileVertex(dx * (zmax - half_z), half_z)
    )
    return _scale_y(cone, dy / dx)


def build_paraboloid(rlo: float, rhi: float, dz: float) -> Shape:
    require_positive(dz=dz)
    check_dimensions(
        min(rlo, rhi) >= 0, f"rlo ({rlo:g} mm) and rhi ({rhi:g} mm) must not be negative"
    )
    check_dimensions(rlo != rhi, f"rlo and rhi must differ, but both are {rlo:g} mm")
    curve = (0.0, (rhi**2 - rlo**2) / (4 * dz), (rhi**2 + rlo**2) / 2)
    shape = _build_capped_profile(ProfileVertex(rlo, -dz), ProfileVertex(rhi, dz, curve))
    if rlo > rhi:
        add_warning(shape, "rlo > rhi, which Geant4 rejects; it narrows towards +z, as in ROOT")
    return shape


def _create_hyperbola_vertex(
    waist: float, slope: float, z: float, *, ends_arc: bool
) -> ProfileVertex:
    curve = (slope**2, 0.0, waist**2) if ends_arc and (waist or slope) else None
    return ProfileVertex(math.hypot(waist, slope * z), z, curve)


def build_hyperbolic_shell(
    rmin: float, rmax: float, inner_slope: float, outer_slope: float, bottom: float, top: float
) -> Leaf:
    """Return the solid between two hyperboloids r^2 = waist^2 + (slope z)^2.

    `rmin` and `rmax` are their waists, and z runs from `bottom` to `top`.
    """
    outer_bottom = _create_hyperbola_vertex(rmax, outer_slope, bottom, ends_arc=False)
    outer_top = _create_hyperbola_vertex(rmax, outer_slope, top, ends_arc=True)
    inner_top = _create_hyperbola_vertex(rmin, inner_slope, top, ends_arc=False)
    inner_bottom = _create_hyperbola_vertex(rmin, inner_slope, bottom, ends_arc=True)
    check_dimensions(inner_top.r <= outer_top.r, "the inner surface crosses the outer one")
    return build_profile_leaf([outer_bottom, outer_top, inner_top, inner_bottom])


def build_hype(rmin: float, rmax: float, inst: float, outst: float, z: float) -> Shape:
    require_positive(z=z)
    require_radii(rmin, rmax)
    return build_hyperbolic_shell(rmin, rmax, math.tan(inst), math.tan(outst), -z / 2, z / 2)


def build_torus(rmin: float, rmax: float, rtor: float, startphi: float, deltaphi: float) -> Shape:
    require_radii(rmin, rmax)
    if 0 <= rmax - rtor <= polygons.ROUNDING_TOLERANCE:
        shape = build_torus(rmin, rtor * (1 - 1e-9), rtor, startphi, deltaphi)
        return add_warning(shape, "rmax = rtor, which Geant4 rejects; it touches its axis")
    require_radii(rmax, rtor, ("rmax", "rtor"))
    leaf = Leaf("TORUS", create_cylinder_extent(rtor + rmax, -rmax, rmax), size=(rtor, rmax, rmin))
    return build_phi_sector(leaf, leaf.extent, rtor - rmax, startphi, deltaphi)
