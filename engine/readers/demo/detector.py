"""The demo's nested vessels, and the placement of its components."""

import math

import numpy as np

from .components import add_fastener, add_large_pmt, add_small_pmt
from .markup import GdmlBuilder, format_inward_physvols, format_physvol
from .sites import get_wall_sites, select_strut_indices, subsample_directions

# At scale 1.
LARGE_PMT_COUNT = 17_612
SMALL_PMT_COUNT = 25_600
STRUT_COUNT = 590
PMT_SPHERE_RADIUS = 19_500.0  # from the centre of the detector to a PMT's equator

# Radial distances, which do not scale.
BUFFER_THICKNESS = 1_680.0
ACRYLIC_THICKNESS = 120.0
PMT_TO_WALL_DISTANCE = 550.0
VETO_THICKNESS = 1_700.0

PAD_HALF_WIDTH = 250.0
FIRST_SMALL_PMT_COPY = 300_000


def add_detector(builder: GdmlBuilder, scale: float) -> str:
    """Add every volume, and return the world's name."""
    pmt_radius = PMT_SPHERE_RADIUS * math.sqrt(scale)
    acrylic_radius = pmt_radius - BUFFER_THICKNESS
    wall_radius = pmt_radius + PMT_TO_WALL_DISTANCE
    pool_radius = wall_radius + VETO_THICKNESS

    large_sites, small_sites = get_wall_sites(pmt_radius)
    min_abs_y = (PAD_HALF_WIDTH + 30) / acrylic_radius
    strut_indices = select_strut_indices(large_sites, round(STRUT_COUNT * scale), min_abs_y)
    strut_sites = large_sites[strut_indices]
    free_sites = np.delete(large_sites, strut_indices, axis=0)
    large_sites = subsample_directions(free_sites, round(LARGE_PMT_COUNT * scale))
    small_sites = subsample_directions(small_sites, round(SMALL_PMT_COUNT * scale))

    target_solid = builder.add_solid("orb", "target", r=acrylic_radius - ACRYLIC_THICKNESS)
    target = builder.add_volume("target", "Scintillator", target_solid)
    vessel_solid = builder.add_solid("orb", "vessel", r=acrylic_radius)
    vessel = builder.add_volume("vessel", "Acrylic", vessel_solid, format_physvol(target))
    guide_solid = builder.add_solid(
        "torus", "guide", rmin=0, rmax=16, rtor=acrylic_radius + 20, deltaphi=360, aunit="deg"
    )
    pad_solid = builder.add_polycone("pad", (-100, 200), (0, PAD_HALF_WIDTH))
    pad = builder.add_volume("pad", "Acrylic", pad_solid)
    rod = builder.add_volume("rod", "Steel", builder.add_tube("rod", 30, 42.5, 2000))
    buffer_solid = builder.add_solid("orb", "buffer", r=wall_radius)
    guide = builder.add_volume("guide", "Steel", guide_solid)
    large_pmt = add_large_pmt(builder)
    small_pmt = add_small_pmt(builder)
    fastener = add_fastener(builder)
    buffer = builder.add_volume(
        "buffer",
        "Water",
        buffer_solid,
        format_physvol(vessel),
        format_physvol(guide, rotation=(math.pi / 2, 0, 0)),
        *format_inward_physvols(large_pmt, large_sites, pmt_radius),
        *format_inward_physvols(small_pmt, small_sites, pmt_radius, FIRST_SMALL_PMT_COPY),
        *format_inward_physvols(pad, strut_sites, acrylic_radius + 1),
        *format_inward_physvols(fastener, strut_sites, acrylic_radius + 117),
        *format_inward_physvols(rod, strut_sites, acrylic_radius + 1133),
    )
    liner_solid = builder.add_solid("orb", "liner", r=wall_radius + 2)
    liner = builder.add_volume("liner", "Tyvek", liner_solid, format_physvol(buffer))
    builder.add_border("wall", buffer, liner)
    pool_solid = builder.add_tube("pool", 0, pool_radius, 2 * pool_radius + 500)
    pool = builder.add_volume("pool", "Water", pool_solid, format_physvol(liner))
    world_size = 2 * pool_radius + 4000
    world_solid = builder.add_solid("box", "world", x=world_size, y=world_size, z=world_size)
    return builder.add_volume("world", "Rock", world_solid, format_physvol(pool))
