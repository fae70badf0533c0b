"""Seeded random GDML solids, each within about 300 mm of its origin.

Stored Geant4 results depend on the order of the random draws, so do not change that order.
"""

import itertools
import math
import random
import re

from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_boolean, format_physvol, format_pose, format_volume

PRIMITIVES = """
    box tube cutTube cone sphere orb torus ellipsoid eltube elcone paraboloid hype para trd trap
    arb8 tet polycone genericPolycone polyhedra genericPolyhedra xtru tessellated twistedbox
    twistedtrd twistedtrap twistedtubs
""".split()
COMPOSITES = ["scaledSolid", "reflectedSolid", "boolean", "flush", "multiUnion"]
# Geant4's results for the other primitives are too often wrong to be the reference for a boolean.
OPERANDS = [
    kind for kind in PRIMITIVES if not kind.startswith("twisted") and kind not in ("hype", "torus")
]
FLUSH_GRID_MM = 10.96
WORLD_GRID_MM = 900


class RandomSolidGenerator:
    """Collects GDML elements. Each `add_*` method returns the name of the element that it adds."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.uniform = self.rng.uniform
        self.defines = []
        self.solids = []
        self.volumes = []
        self._name_counter = itertools.count()

    def create_name(self, prefix):
        return f"{prefix}{next(self._name_counter)}"

    def add_solid(self, kind, *children, **attributes):
        name = self.create_name(kind)
        self.solids.append(format_element(kind, *children, name=name, **attributes))
        return name

    def add_random_solid(self, kind):
        """Add one of PRIMITIVES or COMPOSITES, or a "longPolycone"."""
        snake_case_kind = re.sub("([A-Z])", r"_\1", kind).lower()
        return getattr(self, f"_add_{snake_case_kind}")()

    def add_volume(self, solid, *daughters):
        name = f"{solid}_lv"
        self.volumes.append(format_volume(name, solid, *daughters))
        return name

    def create_gdml(self, logicals, allow_mirroring=True):
        """Return a file with `logicals` on a grid, randomly rotated and sometimes mirrored."""
        placements = []
        for index, logical in enumerate(logicals):
            position = [WORLD_GRID_MM * cell for cell in (index % 6, index // 6 % 6, index // 36)]
            rotation = self.sample_vector(3)
            can_mirror = allow_mirroring and "reflected" not in logical
            scale = (1, 1, -1) if can_mirror and self.rng.random() < 0.1 else None
            placements.append(format_physvol(logical, position, rotation, scale))
        return create_gdml(self.solids, self.volumes, placements, define="\n".join(self.defines))

    def sample_vector(self, max_component):
        return [self.uniform(-max_component, max_component) for _ in range(3)]

    def sample_phi_range(self):
        deltaphi = self.rng.choice(
            [math.tau + 1e-9, self.uniform(0.2, 3), self.uniform(3.3, 6.1), math.pi]
        )
        return {"startphi": self.rng.choice([0.0, self.uniform(-6, 6)]), "deltaphi": repr(deltaphi)}

    def _sample_length(self):
        return self.uniform(20, 100)

    def _sample_lengths(self, *names):
        return {name: self._sample_length() for name in names}

    def _sample_inner_value(self, outer):
        return self.rng.choice([0.0, outer * self.uniform(0.1, 0.9)])

    def _sample_slant_angles(self):
        """Return theta, phi and alpha."""
        return self.uniform(0, 0.7), self.uniform(-3, 3), self.uniform(-0.7, 0.7)

    def _sample_twist(self):
        return self.uniform(0.1, 1.5) * self.rng.choice([1, -1])

    def _sample_star_polygon(self, vertex_count):
        """Return a polygon that is star-shaped about the origin, and seldom convex."""
        angles = [(i + self.uniform(0, 0.8)) * math.tau / vertex_count for i in range(vertex_count)]
        points = []
        for angle in angles:
            radius = self.uniform(15, 45)
            points.append((radius * math.cos(angle), radius * math.sin(angle)))
        return points[:: self.rng.choice([1, -1])]

    def _sample_trapezoids(self):
        y1, x1, x2, x3 = (self.rng.randint(40, 70) for _ in range(4))
        scale = self.rng.choice([0.5, 1, 1.25])  # exact in decimal, so that the sides stay planar
        x4 = x3 + (x2 - x1) * scale
        return {"y1": y1, "x1": x1, "x2": x2, "y2": y1 * scale, "x3": x3, "x4": x4}

    def _sample_zplanes(self):
        z = self.uniform(-100, 0)
        is_hollow = self.rng.random() < 0.6
        rows = []
        for index in range(self.rng.randint(2, 6)):
            repeats_z = index > 1 and rows[-1][0] != rows[-2][0] and self.rng.random() < 0.3
            if not repeats_z:
                z += self.uniform(10, 40)
            rows.append((z, self.uniform(0, 30) * is_hollow, self.uniform(35, 90)))
        rows = rows[:: self.rng.choice([1, 1, -1])]
        return [format_element("zplane", z=z, rmin=rmin, rmax=rmax) for z, rmin, rmax in rows]

    def _sample_rzpoints(self, vertex_count):
        polygon = self._sample_star_polygon(vertex_count)
        return [format_element("rzpoint", r=x + 50, z=2 * y) for x, y in polygon]

    def _add_vertices(self, points):
        names = [self.create_name("vertex") for _ in points]
        self.defines += [
            format_element("position", name=name, x=x, y=y, z=z)
            for name, (x, y, z) in zip(names, points, strict=True)
        ]
        return names

    def _add_box(self):
        return self.add_solid("box", **self._sample_lengths("x", "y", "z"))

    def _add_tube(self, kind="tube", **overrides):
        rmax = self._sample_length()
        rmin = self._sample_inner_value(rmax)
        attributes = self._sample_lengths("z") | overrides
        return self.add_solid(kind, rmin=rmin, rmax=rmax, **attributes, **self.sample_phi_range())

    def _add_cut_tube(self):
        tilts = {
            f"{end}{axis}": self.uniform(-0.4, 0.4) for end in ("low", "high") for axis in "XY"
        }
        return self._add_tube("cutTube", z=self.uniform(130, 200), lowZ=-1, highZ=1, **tilts)

    def _add_cone(self):
        rmax1, rmax2 = self._sample_length(), self._sample_length()
        return self.add_solid(
            "cone",
            rmin1=self._sample_inner_value(rmax1),
            rmax1=rmax1,
            rmin2=self._sample_inner_value(rmax2),
            rmax2=rmax2,
            z=self._sample_length(),
            **self.sample_phi_range(),
        )

    def _add_sphere(self):
        rmax = self._sample_length()
        starttheta = self.rng.choice([0.0, math.pi / 2, self.uniform(0.1, 2.8)])
        deltatheta = self.rng.choice([3.2, self.uniform(0.2, 3), math.pi / 2])
        return self.add_solid(
            "sphere",
            rmin=self._sample_inner_value(rmax),
            rmax=rmax,
            starttheta=repr(starttheta),
            deltatheta=repr(deltatheta),
            **self.sample_phi_range(),
        )

    def _add_orb(self):
        return self.add_solid("orb", r=self._sample_length())

    def _add_torus(self):
        rmax = self.uniform(5, 40)
        rmin = self._sample_inner_value(rmax)
        rtor = rmax * self.uniform(1.05, 4)
        return self.add_solid("torus", rmin=rmin, rmax=rmax, rtor=rtor, **self.sample_phi_range())

    def _add_ellipsoid(self):
        cz = self._sample_length()
        zcut1 = zcut2 = 0
        if self.rng.random() < 0.7:
            zcut1 = cz * self.uniform(-1.3, 0.2)
            zcut2 = cz * self.uniform(0.3, 1.3)
        semi_axes = self._sample_lengths("ax", "by")
        return self.add_solid("ellipsoid", **semi_axes, cz=cz, zcut1=zcut1, zcut2=zcut2)

    def _add_eltube(self):
        return self.add_solid("eltube", **self._sample_lengths("dx", "dy", "dz"))

    def _add_elcone(self):
        dx, dy = self.uniform(0.2, 0.9), self.uniform(0.2, 0.9)
        return self.add_solid("elcone", dx=dx, dy=dy, **self._sample_lengths("zmax", "zcut"))

    def _add_paraboloid(self):
        rhi = self._sample_length()
        rlo = self._sample_inner_value(rhi)
        return self.add_solid("paraboloid", rlo=rlo, rhi=rhi, dz=self._sample_length())

    def _add_hype(self):
        rmax = self.uniform(20, 60)
        outst = self.uniform(0, 0.9)
        rmin = self._sample_inner_value(rmax)
        inst = self._sample_inner_value(outst)
        z = self._sample_length()
        return self.add_solid("hype", rmin=rmin, rmax=rmax, inst=inst, outst=outst, z=z)

    def _add_para(self):
        theta, phi, alpha = self._sample_slant_angles()
        lengths = self._sample_lengths("x", "y", "z")
        return self.add_solid("para", **lengths, alpha=alpha, theta=theta, phi=phi)

    def _add_trd(self, kind="trd", **attributes):
        lengths = self._sample_lengths("x1", "x2", "y1", "y2", "z")
        return self.add_solid(kind, **lengths, **attributes)

    def _add_trap(self):
        theta, phi, alpha = self._sample_slant_angles()
        angles = {"theta": theta, "phi": phi, "alpha1": alpha, "alpha2": alpha}
        return self.add_solid(
            "trap", z=self._sample_length(), **angles, **self._sample_trapezoids()
        )

    def _add_arb8(self):
        square = [(-40, -40), (-40, 40), (40, 40), (40, -40)]
        points = [(x + self.uniform(-18, 18), y + self.uniform(-18, 18)) for x, y in square * 2]
        if self.rng.random() < 0.3:  # collapse one edge
            points[5] = points[4]
        vertices = {}
        for number, (x, y) in enumerate(points, 1):
            vertices |= {f"v{number}x": x, f"v{number}y": y}
        return self.add_solid("arb8", dz=self._sample_length(), **vertices)

    def _add_tet(self):
        names = self._add_vertices([self.sample_vector(90) for _ in range(4)])
        return self.add_solid("tet", **{f"vertex{i}": name for i, name in enumerate(names, 1)})

    def _add_polycone(self):
        return self.add_solid("polycone", *self._sample_zplanes(), **self.sample_phi_range())

    def _add_generic_polycone(self):
        points = self._sample_rzpoints(self.rng.randint(4, 9))
        return self.add_solid("genericPolycone", *points, **self.sample_phi_range())

    def _add_long_polycone(self):
        points = self._sample_rzpoints(150)
        return self.add_solid("genericPolycone", *points, **self.sample_phi_range())

    def _add_polyhedra(self):
        planes = self._sample_zplanes()
        numsides = self.rng.randint(3, 9)
        return self.add_solid("polyhedra", *planes, numsides=numsides, **self.sample_phi_range())

    def _add_generic_polyhedra(self):
        points = self._sample_rzpoints(self.rng.randint(4, 9))
        numsides = self.rng.randint(3, 9)
        phi_range = self.sample_phi_range()
        return self.add_solid("genericPolyhedra", *points, numsides=numsides, **phi_range)

    def _add_xtru(self):
        polygon = self._sample_star_polygon(self.rng.randint(3, 10))
        vertices = [format_element("twoDimVertex", x=x, y=y) for x, y in polygon]
        is_prism = self.rng.random() < 0.4
        sections = [
            format_element(
                "section",
                zOrder=index,
                zPosition=40 * index - self.uniform(50, 70),
                scalingFactor=1 if is_prism else self.uniform(0.5, 1.5),
                xOffset=0 if is_prism else self.uniform(-20, 20),
                yOffset=0 if is_prism else self.uniform(-20, 20),
            )
            for index in range(self.rng.randint(2, 4))
        ]
        return self.add_solid("xtru", *vertices, *sections)

    def _add_tessellated(self):
        """Add a bipyramid."""
        polygon = self._sample_star_polygon(self.rng.randint(4, 9))
        polygon.sort(key=lambda point: math.atan2(point[1], point[0]))
        apexes = [(0, 0, self._sample_length()), (0, 0, -self._sample_length())]
        top, bottom, *ring = self._add_vertices([*apexes, *((x, y, 0) for x, y in polygon)])
        facets = [
            format_element("triangular", vertex1=a, vertex2=b, vertex3=c)
            for start, end in zip(ring, ring[1:] + ring[:1], strict=True)
            for a, b, c in ((start, end, top), (end, start, bottom))
        ]
        return self.add_solid("tessellated", *facets)

    def _add_twistedbox(self):
        twist = self._sample_twist()
        return self.add_solid("twistedbox", PhiTwist=twist, **self._sample_lengths("x", "y", "z"))

    def _add_twistedtrd(self):
        return self._add_trd("twistedtrd", PhiTwist=self._sample_twist())

    def _add_twistedtrap(self):
        theta, phi, alpha = self._sample_slant_angles()
        return self.add_solid(
            "twistedtrap",
            PhiTwist=self._sample_twist(),
            z=self._sample_length(),
            Theta=theta,
            Phi=phi,
            Alph=alpha,
            **self._sample_trapezoids(),
        )

    def _add_twistedtubs(self):
        radius = self._sample_length()
        end_form = {
            "endinnerrad": radius * self.uniform(0.2, 0.8),
            "endouterrad": radius,
            "zlen": self._sample_length(),
        }
        waist_form = {
            "midinnerrad": radius * self.uniform(0.2, 0.8),
            "midouterrad": radius,
            "negativeEndz": -self._sample_length(),
            "positiveEndz": self._sample_length(),
        }
        lengths = self.rng.choice([end_form, waist_form])
        width = self.rng.choice(
            [{"phi": self.uniform(0.3, 2.8)}, {"nseg": 3, "totphi": self.uniform(1, 6)}]
        )
        return self.add_solid("twistedtubs", twistedangle=self._sample_twist(), **lengths, **width)

    def _add_operand(self):
        return self.add_random_solid(self.rng.choice(OPERANDS))

    def _add_scaled_solid(self):
        reference = format_element("solidref", ref=self._add_operand())
        scale = [self.uniform(0.4, 1.6) for _ in range(3)]
        return self.add_solid("scaledSolid", reference, format_pose(scale=scale))

    def _add_reflected_solid(self):
        operand = self._add_operand()
        scale_name = self.rng.choice(["sx", "sy", "sz"])
        return self.add_solid("reflectedSolid", solid=operand, **{scale_name: -1})

    def _add_boolean(self, max_depth=3):
        first, second = (
            self._add_boolean(max_depth - 1)
            if max_depth and self.rng.random() < 0.45
            else self._add_operand()
            for _ in range(2)
        )
        first_pose = format_pose(self.sample_vector(15), self.sample_vector(3), prefix="first")
        if self.rng.random() >= 0.3:
            first_pose = ""
        position, rotation = self.sample_vector(25), self.sample_vector(3)
        kind = self.rng.choice(["union", "union", "subtraction", "subtraction", "intersection"])
        name = self.create_name(kind)
        self.solids.append(
            format_boolean(kind, name, first, second, position, rotation, first_pose)
        )
        return name

    def _add_flush_operand(self):
        x, y, z = (FLUSH_GRID_MM * self.rng.choice([2, 4, 6]) for _ in range(3))
        if self.rng.random() < 0.7:
            return self.add_solid("box", x=x, y=y, z=z)
        return self.add_solid("tube", rmax=x / 2.1, z=z, deltaphi=7)

    def _add_flush(self):
        """Add a boolean of boxes and tubes on a coarse grid, so that many faces coincide."""
        solid = self.add_solid("box", x=65.76, y=65.76, z=65.76)
        for _ in range(self.rng.randint(1, 4)):
            kind = self.rng.choice(["union", "subtraction"])
            position = [
                FLUSH_GRID_MM * self.rng.randint(-3, 3) + offset
                for offset in (FLUSH_GRID_MM, FLUSH_GRID_MM, 0)
            ]
            name = self.create_name(kind)
            operand = self._add_flush_operand()
            self.solids.append(format_boolean(kind, name, solid, operand, position))
            solid = name
        return solid

    def _add_multi_union(self):
        nodes = [
            format_element(
                "multiUnionNode",
                format_element("solid", ref=self._add_operand()),
                format_pose(self.sample_vector(70), self.sample_vector(3)),
                name=self.create_name("node"),
            )
            for _ in range(self.rng.randint(2, 5))
        ]
        return self.add_solid("multiUnion", *nodes)


def generate_random_solids(seed, kinds):
    """Return a GDML file with one random solid of each of `kinds`."""
    generator = RandomSolidGenerator(seed)
    logicals = [generator.add_volume(generator.add_random_solid(kind)) for kind in kinds]
    return generator.create_gdml(logicals)
