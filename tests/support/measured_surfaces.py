"""Cases for LUT, DAVIS, dichroic and coated surfaces, and the hit histograms that compare them."""

from typing import NamedTuple

import numpy as np

from rayloupe.engine.optics.measured.store import DAVIS_FINISHES, LUT_FILE_STEMS
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_beam_torch, create_point_torch

# Two counts, then wavelengths (nm), angles (degrees), and a row of percentages for each angle.
DICHROIC_TEXT = """0 4 3
380 420 440 470
0 35 80
5 10 85 95
10 60 90 97
30 70 50 20
"""
LOSSY = {"REFLECTIVITY": 0.85, "TRANSMITTANCE": 0.05, "EFFICIENCY": 0.5}
LOBES = {"SPECULARLOBECONSTANT": 0.5, "SPECULARSPIKECONSTANT": 0.2, "BACKSCATTERCONSTANT": 0.1}
HIGH_COATING = {"COATEDRINDEX": [(500, 2.2), (380, 2.5)], "COATEDTHICKNESS": ["130*nm"]}
LOW_COATING = {"COATEDRINDEX": 1.05, "COATEDTHICKNESS": ["90*nm"]}
NOT_FRUSTRATED = {"COATEDFRUSTRATEDTRANSMISSION": [0]}
# A LUT's directions are discrete, so no edge is at a round value.
DIRECTION_EDGES = np.linspace(-1.013, 1.007, 13)
TIME_EDGES = np.geomspace(0.0517, 10, 60)


class SurfaceCase(NamedTuple):
    gdml: str
    torch: dict
    overrides: dict


def _create_case(*attributes, layout="bar", outer_rindex=1.0, **properties):
    """A "bar" contains a point source. A beam meets the "plate" once, obliquely."""
    builder = OpticalGeometryBuilder()
    surface = builder.add_surface(*attributes, **properties)
    crystal = builder.add_material("Crystal", RINDEX=[(500, 1.8), (380, 1.86)], ABSLENGTH=150)
    outer = builder.add_material("Outer", RINDEX=outer_rindex)
    if layout == "bar":
        block = builder.add_block("Block", crystal, (12, 16, 40), skin=surface)
        torch = create_point_torch(25_000, (2, -3, 9), (400, 480))
    else:
        material = outer if layout == "plate of the same material" else crystal
        block = builder.add_block("Block", material, (60, 60, 2), skin=surface)
        torch = create_beam_torch(40_000, (-3, -2, 7), (0.42, 0.21, -0.71), (400, 480), radius=1)
        torch["polarisation"] = (1, -1, 0.3)
    gdml = builder.create_detector_gdml(outer, 100, format_physvol(block))
    overrides = {f"{surface}.type": "coated"} if "COATEDRINDEX" in properties else {}
    return SurfaceCase(gdml, {"seed": 1, "polarisation": "random"} | torch, overrides)


def create_measured_cases():
    """Return the cases by name. The name of one that needs RealSurface starts with its finish."""
    cases = {}
    for finish in LUT_FILE_STEMS:
        cases[finish] = _create_case("dielectric_LUT", finish, "LUT", **LOSSY)
    for finish in ("groundtyvekair", "polishedvm2000glue"):
        cases[f"{finish}-plate"] = _create_case("dielectric_LUT", finish, "LUT", layout="plate")
    for finish in DAVIS_FINISHES:
        properties = {"EFFICIENCY": 0.6} if finish == "Detector_LUT" else {}
        cases[finish] = _create_case("dielectric_LUTDAVIS", finish, "DAVIS", **properties)
    cases["Rough_LUT-plate"] = _create_case(
        "dielectric_LUTDAVIS", "Rough_LUT", "DAVIS", layout="plate"
    )
    dichroic, dielectric = "dielectric_dichroic", "dielectric_dielectric"
    return cases | {
        "dichroic": _create_case(dichroic, "polished", "dichroic"),
        "dichroic-ground": _create_case(dichroic, "ground", "dichroic", 0.3),
        "dichroic-unified": _create_case(dichroic, "ground", "unified", 0.3, **LOBES),
        "dichroic-glisur": _create_case(dichroic, "ground", "glisur", 0.8, layout="plate"),
        "coated": _create_case(dielectric, **HIGH_COATING),
        "coated-ground": _create_case(dielectric, "ground", "unified", 0.2, **HIGH_COATING),
        "coated-efficiency": _create_case(dielectric, EFFICIENCY=0.4, **HIGH_COATING),
        "coated-frustrated": _create_case(dielectric, outer_rindex=1.6, **LOW_COATING),
        "coated-total": _create_case(dielectric, outer_rindex=1.6, **LOW_COATING, **NOT_FRUSTRATED),
        "coated-plate": _create_case(dielectric, layout="plate", **HIGH_COATING),
        "dichroic-plate": _create_case(
            dichroic, "polished", "dichroic", layout="plate of the same material"
        ),
    }


def compute_hit_histograms(direction, polarisation, time):
    """Return flat histograms, by name, of N hits: (N, 3) vectors and (N,) times in ns."""
    return {
        "direction": np.histogramdd(direction, [DIRECTION_EDGES] * 3)[0].ravel(),
        "polarisation": np.histogramdd(abs(polarisation), [DIRECTION_EDGES[5:]] * 3)[0].ravel(),
        "time": np.bincount(np.searchsorted(TIME_EDGES, time), minlength=len(TIME_EDGES) + 1),
    }
