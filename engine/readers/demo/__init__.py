"""A synthetic JUNO-scale detector, generated as GDML.

A scintillator sphere in an acrylic shell, in water, with 17,610 20-inch and 25,600 3-inch PMTs and
590 struts: about 306,000 placed volumes. The main dimensions are JUNO's public ones. The PMT
layout, the small parts and all optical properties are plausible but invented. Lengths are in mm.

Stored checkpoints contain a digest of the model, including its line numbers, so the generated text
must not change.
"""

from ...geometry.model import Model
from ..base import Reader, ReadOptions
from ..gdml.reader import read_gdml
from ..source_files import SourceFiles
from .detector import add_detector
from .markup import GdmlBuilder, format_element, join_lines
from .materials import format_materials, format_matrices, format_surfaces

DEMO_SCALES = {"demo:small": 0.04, "demo:sphere": 1.0}


def generate_demo_gdml(scale: float) -> str:
    """Return the GDML text of the detector.

    `scale` multiplies the component counts, and its square root multiplies the radius of the PMT
    sphere, so that the coverage of the wall is constant.
    """
    builder = GdmlBuilder()
    world = add_detector(builder, scale)
    sections = [
        format_element("define", join_lines(format_matrices())),
        format_element("materials", join_lines(format_materials())),
        format_element("solids", join_lines([*builder.solids, *format_surfaces()])),
        format_element("structure", join_lines(builder.volumes + builder.surface_links)),
        format_element("setup", format_element("world", ref=world), name="Default", version="1.0"),
    ]
    root = format_element("gdml", join_lines(sections))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'


def _read_demo(sources: SourceFiles, options: ReadOptions) -> Model:
    text = generate_demo_gdml(DEMO_SCALES[sources.main_path.name])
    return read_gdml(sources, text.encode(), options)


DEMO_READER = Reader("demo name", lambda path: str(path) in DEMO_SCALES, _read_demo)
