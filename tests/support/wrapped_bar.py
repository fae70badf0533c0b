"""A scintillating bar with a window, whose GDML has a parameter for each kind of override."""

from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_point_torch

TORCH = create_point_torch(2000, wavelength=(380, 480))


def create_bar_gdml(*, bar=None, wrapping=None, coupling=None, length=60):
    """Return GDML with further properties for the material Glass and the surfaces of the bar.

    `wrapping` and `coupling` are the keywords of a skin, and of a border into the window.
    """
    builder = OpticalGeometryBuilder()
    builder.defines.append(f'<quantity name="length" unit="cm" value="{length / 10}"/>')
    properties = {"RINDEX": [(500, 1.5), (380, 1.56)], "ABSLENGTH": 400} | (bar or {})
    glass = builder.add_material("Glass", **{k: v for k, v in properties.items() if v is not None})
    air = builder.add_material("Air", RINDEX=1)
    skin = wrapping and builder.add_surface(**wrapping)
    builder.add_block("Bar", glass, (20, 20, 77), skin=skin)
    builder.add_block("Window", air, (20, 20, 2))
    if coupling:
        builder.add_border(builder.add_surface(**coupling), "Bar", "Window")
    physvols = format_physvol("Bar"), format_physvol("Window", (0, 0, 78))
    text = builder.create_detector_gdml(air, 200, *physvols)
    text = text.replace(f'"{skin}"', '"Wrapping"')
    return text.replace('z="77"', 'z="length"').replace('z="78.0"', 'z="length/2+1"')
