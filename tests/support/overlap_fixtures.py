"""Seeded geometries whose overlaps are known by construction. Lengths are in mm."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume

QUARTER_TURN_X = Rotation.from_euler("x", math.pi / 2)


def format_exact_element(kind, name, *children, **values):
    """Return an element whose attributes have full float64 precision."""
    attributes = "".join(f' {key}="{float(value)!r}"' for key, value in values.items())
    return f'<{kind} name="{name}"{attributes}>{"".join(children)}</{kind}>'


def to_gdml_angles(rotation):
    """Return GDML's passive rotation angles for the active `rotation`."""
    return rotation.inv().as_euler("xyz")


def sample_rotation(rng):
    return Rotation.from_quat(rng.normal(size=4))


class OverlapSceneBuilder:
    """A world of volume pairs, each randomly rotated and about 50 m from the origin."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.defines = []
        self.solids = []
        self.volumes = []
        self.placements = []
        self.expected_depths = {}  # by name, for the pairs that overlap

    def create_name(self):
        return f"s{len(self.solids)}"

    def add_solid(self, kind, *children, **values):
        name = self.create_name()
        self.solids.append(format_exact_element(kind, name, *children, **values))
        return name

    def add_box(self, x, y, z):
        return self.add_solid("box", x=x, y=y, z=z)

    def add_tube(self, rmax, z, rmin=0, deltaphi=7):
        return self.add_solid("tube", rmin=rmin, rmax=rmax, z=z, deltaphi=deltaphi)

    def add_boolean(self, kind, first, second, position):
        name = self.create_name()
        self.solids.append(format_boolean(kind, name, first, second, position))
        return name

    def add_extrusion(self, polygon, height):
        vertices = (f'<twoDimVertex x="{float(x)!r}" y="{float(y)!r}"/>' for x, y in polygon)
        sections = (
            f'<section zOrder="{i}" zPosition="{z!r}" xOffset="0" yOffset="0" scalingFactor="1"/>'
            for i, z in enumerate((-height / 2, height / 2))
        )
        return self.add_solid("xtru", *vertices, *sections)

    def add_mesh(self, vertices, triangles):
        prefix = self.create_name()
        self.defines += [
            format_exact_element("position", f"{prefix}_{index}", x=x, y=y, z=z)
            for index, (x, y, z) in enumerate(vertices)
        ]
        facets = (
            f'<triangular vertex1="{prefix}_{a}" vertex2="{prefix}_{b}" vertex3="{prefix}_{c}"/>'
            for a, b, c in triangles
        )
        return self.add_solid("tessellated", *facets)

    def add_torus_mesh(self, major_radius, minor_radius, step_count=24):
        """Add a tessellated torus that has vertices on its inner equator."""
        u, v = np.mgrid[:step_count, :step_count].reshape(2, -1)
        phi = math.tau * u / step_count
        theta = math.tau * v / step_count
        rho = major_radius + minor_radius * np.cos(theta)
        z = minor_radius * np.sin(theta)
        vertices = np.column_stack([rho * np.cos(phi), rho * np.sin(phi), z])
        a, b, c, d = (
            (u + i) % step_count * step_count + (v + j) % step_count
            for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))
        )
        return self.add_mesh(vertices, [*zip(a, b, c, strict=True), *zip(a, c, d, strict=True)])

    def add_pair(self, name, depth, a, b, position=(0, 0, 0), rotation=None, *, is_daughter=False):
        """Place solid `b` at `position` in the frame of solid `a`, as its sibling or daughter.

        `depth` is the expected overlap, or 0 for none.
        """
        name = f"{name}_{len(self.volumes)}"
        rotation = rotation or Rotation.identity()
        if depth:
            self.expected_depths[name] = depth
        index = len(self.volumes) // 2
        grid_cell = np.array([index % 7, index // 7 % 7, index // 49])
        a_position = np.array([30e3, -40e3, 5e3]) + 6e3 * grid_cell
        a_rotation = sample_rotation(self.rng)

        def format_side(side, side_position, side_rotation):
            angles = to_gdml_angles(side_rotation)
            return format_physvol(f"{name}_{side}", side_position, angles, name=f"{name}.{side}")

        daughters = [format_side("b", position, rotation)] if is_daughter else []
        self.volumes += [format_volume(f"{name}_b", b), format_volume(f"{name}_a", a, *daughters)]
        self.placements.append(format_side("a", a_position, a_rotation))
        if not is_daughter:
            b_position = a_position + a_rotation.apply(position)
            self.placements.append(format_side("b", b_position, a_rotation * rotation))

    def create_gdml(self):
        define = "\n".join(self.defines)
        return create_gdml(self.solids, self.volumes, self.placements, define=define, world=4e5)


def create_comb_outline(tooth_count, width, length, long_tooth=None, extra_length=0.0):
    """Return a comb with teeth along +y, which interlocks with a copy rotated by 180 degrees."""
    end = 2 * tooth_count * width
    outline = [(0, -width), (end, -width), (end, 0)]
    for tooth in reversed(range(tooth_count)):
        left, right = 2 * tooth * width, (2 * tooth + 1) * width
        tip = length + extra_length * (tooth == long_tooth)
        outline += [(right, 0), (right, tip), (left, tip), (left, 0)]
    return outline


def add_overlap_cases(scene, depth):
    """Add one randomly sized pair of each type, overlapping by `depth`. With 0, they touch."""
    uniform = scene.rng.uniform
    large = uniform(200, 900)
    small = uniform(3, 60)
    thin = uniform(0.15, 0.5) + 4 * depth
    tilt = sample_rotation(scene.rng)
    orb = scene.add_solid("orb", r=small)
    cube = scene.add_box(small, small, small)
    slab = scene.add_box(2e3, 2e3, large)
    corner_height = np.abs(tilt.as_matrix()[2]).sum() * small / 2  # of the tilted cube

    def add_siblings(name, a, b, position, rotation=None):
        scene.add_pair(name, depth, a, b, position, rotation)

    def add_daughter(name, mother, daughter, position=(0, 0, 0), rotation=None):
        scene.add_pair(name, depth, mother, daughter, position, rotation, is_daughter=True)

    add_siblings("faces", cube, cube, (small - depth, 0, 0))

    position = (uniform(-500, 500), 7, large / 2 + corner_height - depth)
    add_siblings("corner", slab, cube, position, tilt)

    large_orb = scene.add_solid("orb", r=large)
    add_siblings("balls", large_orb, orb, tilt.apply((large + small - depth, 0, 0)))

    rods = scene.add_tube(small, 2e3), scene.add_tube(thin, 2e3)
    position = (small + thin - depth, uniform(-500, 500), uniform(-500, 500))
    add_siblings("rods", *rods, position, QUARTER_TURN_X)

    diamond_bar = scene.add_extrusion([(small, 0), (0, small), (-small, 0), (0, -small)], 2e3)
    square_bar = scene.add_box(small, small, 2e3)
    position = (small + small / math.sqrt(2) - depth * math.sqrt(2), 300, 90)
    rotation = QUARTER_TURN_X * Rotation.from_euler("z", math.pi / 4)
    add_siblings("edges", diamond_bar, square_bar, position, rotation)

    torus = scene.add_solid("torus", rmin=0, rmax=thin, rtor=large, startphi=0, deltaphi=7)
    add_siblings("ring", torus, orb, (0, large - thin - small + depth, 0))

    ellipsoid = scene.add_solid("ellipsoid", ax=small, by=2 * small, cz=3 * small)
    height = np.linalg.norm(tilt.as_matrix()[2] * (small, 2 * small, 3 * small))
    add_siblings("egg", slab, ellipsoid, (3, 5, large / 2 + height - depth), tilt)

    plate, bore = scene.add_box(2e3, 2e3, 9), scene.add_tube(large, 9)
    plate = scene.add_boolean("subtraction", plate, bore, (0, 0, 0))
    shaft = scene.add_tube(0.98 * large, 90)
    add_siblings("off_centre", plate, shaft, (0, 0.02 * large + depth, 0))

    stud, pocket = scene.add_tube(thin, 2 + 2 * depth), scene.add_tube(thin, 2)
    x, y = uniform(-900, 900, 2)
    slab_with_pocket = scene.add_boolean("subtraction", slab, pocket, (x, y, large / 2))
    slab_with_stud = scene.add_boolean("union", slab, stud, (x, y, -large / 2))
    add_siblings("stud", slab_with_pocket, slab_with_stud, (0, 0, large))

    long_tooth = scene.rng.integers(40)
    comb = scene.add_extrusion(create_comb_outline(40, 9, 70), 30)
    faulty_comb = scene.add_extrusion(create_comb_outline(40, 9, 70, long_tooth, depth), 30)
    add_siblings("combs", comb, faulty_comb, (720, 70, 0), Rotation.from_euler("z", math.pi))

    add_siblings("links", torus, torus, (2 * large - 2 * thin + depth, 0, 0), QUARTER_TURN_X)

    socket_plate, pin_plate = scene.add_box(900, 99, 10), scene.add_box(900, 99, 10)
    shifted_pin = scene.rng.integers(20)
    hole, pin = scene.add_tube(3, 10), scene.add_tube(3, 20)
    for index, x in enumerate(range(-400, 400, 40)):
        pin_x = x + depth * (index == shifted_pin)
        socket_plate = scene.add_boolean("subtraction", socket_plate, hole, (x, 0, 0))
        pin_plate = scene.add_boolean("union", pin_plate, pin, (pin_x, 0, 5))
    add_siblings("pins", socket_plate, pin_plate, (0, 0, -10))

    link = scene.add_torus_mesh(60, 9)  # these interlock, but never overlap
    scene.add_pair("chain", 0, link, link, (uniform(40, 90), 0, 0), QUARTER_TURN_X)

    add_daughter("bulge", scene.add_tube(large, 999), orb, (0, large - small + depth, 44))

    add_daughter("poke", slab, cube, (9, 7, large / 2 - corner_height + depth), tilt)

    long_box, short_box = scene.add_box(thin, large, 4e3), scene.add_box(thin, large, 9)
    add_daughter("flush", long_box, short_box, (0, 0, 1995.5 + depth))

    angle = uniform(0.3, 1.2)
    wire_height = (1e3 * math.cos(angle) + thin * math.sin(angle) - depth) * 2
    plane, wire = scene.add_box(2 * thin, 5e3, wire_height + 600), scene.add_tube(thin, 2e3)
    add_daughter("wire", plane, wire, (0, 0, 300), Rotation.from_euler("x", angle))

    rmin = large - small
    shell = scene.add_tube(large, 99, rmin=rmin)
    sector = scene.add_tube(large, 99, rmin=rmin - depth, deltaphi=uniform(0.1, 5))
    add_daughter("sector", shell, sector)

    thick_shell = scene.add_tube(large + 999, 999, rmin=rmin)
    add_daughter("bore", thick_shell, cube, (rmin + small / 2 - depth, 0, 0))


def create_tilted_modules(seed, side_count=100, overlap_count=5, depth=0.02):
    """Return a GDML file of touching tiles, and the name pairs of the few that overlap."""
    rng = np.random.default_rng(seed)
    tilt = sample_rotation(rng)
    size = np.array([40.0, 25.0, 0.3])
    rows = rng.choice(side_count, overlap_count, replace=False)
    shifted = {(int(rng.integers(side_count - 1)), int(row)) for row in rows}
    angles = to_gdml_angles(tilt)
    placements = []
    for i, j in np.ndindex(side_count, side_count):
        position = tilt.apply(size * (i, j, 0) + (depth * ((i, j) in shifted), 0, 0)) + 3e4
        placements.append(format_physvol("Module", position, angles, name=f"m{i}_{j}"))
    volumes = [format_volume("Module", "module")]
    text = create_gdml([format_box("module", *size)], volumes, placements)
    return text, {(f"m{i}_{j}", f"m{i + 1}_{j}") for i, j in shifted}
