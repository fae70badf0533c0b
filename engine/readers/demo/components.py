"""The demo's repeated components: two PMT types and a fastener. A PMT faces its local +z axis.

Each function returns the name of the component's outermost volume.
"""

import math

from .markup import GdmlBuilder, format_physvol

# The name, rmin, rmax, length and z position of each dynode part, in mm.
DYNODE_TUBES = (
    ("large_ring", 99, 100, 20, -60),
    ("large_plate", 20, 98, 10, -80),
    ("large_disc", 0, 20, 4, -92),
    ("large_stem", 30, 32, 100, -150),
)


def add_large_pmt(builder: GdmlBuilder) -> str:
    """Add ten volumes: water envelope, mask, tail, glass, two vacua and four dynode parts."""
    dynodes = []
    for name, rmin, rmax, length, z in DYNODE_TUBES:
        volume = builder.add_volume(name, "Steel", builder.add_tube(name, rmin, rmax, length))
        dynodes.append(format_physvol(volume, (0, 0, z)))
    glass = builder.add_boolean(
        "union",
        "large_glass",
        builder.add_ellipsoid("large_bulb", 254, 184),
        builder.add_polycone("large_neck", (-340, 50), (-220, 50), (-140, 130)),
    )
    back = builder.add_boolean(
        "union",
        "large_vacuum",
        builder.add_ellipsoid("large_bulb_in", 249, 179, (-179, -0.5)),
        builder.add_polycone("large_neck_in", (-335, 45), (-219, 45), (-140, 123)),
    )
    mask = builder.add_boolean(
        "subtraction",
        "large_mask",
        builder.add_ellipsoid("large_mask_out", 264, 194, (-39, 194)),
        builder.add_ellipsoid("large_mask_in", 256, 186, (-41, 186)),
    )
    tail = builder.add_boolean(
        "subtraction",
        "large_tail",
        builder.add_polycone("large_tail_out", (-370, 72), (-230, 72), (-150, 202), (-42, 260)),
        builder.add_polycone("large_tail_in", (-368, 69), (-229, 69), (-149, 199), (-40, 258)),
    )
    envelope = builder.add_boolean(
        "union",
        "large_PMT",
        builder.add_ellipsoid("large_front", 265, 195),
        builder.add_polycone("large_rear", (-375, 90), (-150, 210), (-38, 263.5)),
    )
    front = builder.add_ellipsoid("large_cathode", 249, 179, (0.5, 179))
    return builder.add_volume(
        "large_PMT",
        "Water",
        envelope,
        format_physvol(builder.add_volume("large_mask", "Acrylic", mask)),
        format_physvol(builder.add_volume("large_tail", "Steel", tail)),
        format_physvol(builder.add_bulb("large", glass, front, back, *dynodes)),
    )


def add_small_pmt(builder: GdmlBuilder) -> str:
    """Add five volumes: water envelope, glass, two vacua and a base."""
    bulb = builder.add_ellipsoid("small_bulb", 40, 24)
    neck = builder.add_tube("small_neck", 0, 20, 40)
    glass = builder.add_boolean("union", "small_glass", bulb, neck, (0, 0, -30))
    front = builder.add_ellipsoid("small_cathode", 38, 22, (0.5, 22))
    back = builder.add_ellipsoid("small_vacuum", 38, 22, (-22, -0.5))
    head = builder.add_ellipsoid("small_front", 41, 25)
    rear = builder.add_tube("small_rear", 0, 30, 104)
    envelope = builder.add_boolean("union", "small_PMT", head, rear, (0, 0, -58))
    glass_volume = builder.add_bulb("small", glass, front, back)
    base = builder.add_volume("small_base", "Steel", builder.add_tube("small_base", 0, 28, 56))
    physvols = format_physvol(glass_volume), format_physvol(base, (0, 0, -80))
    return builder.add_volume("small_PMT", "Water", envelope, *physvols)


def add_fastener(builder: GdmlBuilder) -> str:
    """Add a steel flange with a bore and eight bolt holes, as a balanced boolean tree."""
    x = 150 * math.cos(math.pi / 8)  # the position of the first hole
    y = 150 * math.sin(math.pi / 8)
    hole = builder.add_tube("hole", 0, 14, 40)

    def add_four_holes(name: str, half_x: float, half_y: float) -> str:
        pair = builder.add_boolean("union", f"{name}_pair", hole, hole, (-2 * half_x, 0, 0))
        return builder.add_boolean("union", name, pair, pair, (0, -2 * half_y, 0))

    wide = add_four_holes("holes_wide", x, y)
    tall = add_four_holes("holes_tall", y, x)
    holes = builder.add_boolean("union", "holes", wide, tall, (y - x, x - y, 0))
    flange = builder.add_tube("flange", 25, 190, 30)
    solid = builder.add_boolean("subtraction", "fastener", flange, holes, (x, y, 0))
    return builder.add_volume("fastener", "Steel", solid)
