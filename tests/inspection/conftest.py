import pytest

from support.gdml import create_gdml, format_box, format_physvol, format_volume


@pytest.fixture
def ambiguous_geometry(load_gdml):
    """Three racks of seven parts, whose names are repeated, or contain wildcards or slashes.

    "G4_Cu" names a placement, a logical volume and a material.
    """
    names = ["a*", "ab", "a[b]", "tube", "tube", "x/y", "G4_Cu"]
    parts = [
        format_physvol("G4_Cu" if index % 2 else "Part", name=name)
        for index, name in enumerate(names)
    ]
    volumes = [
        format_volume("Part", "s", material="G4_Cu"),
        format_volume("G4_Cu", "s"),
        format_volume("Rack", "s", *parts, material="G4_AIR"),
    ]
    racks = [format_physvol("Rack", name=name) for name in ("r", "r2", "/dd/r")]
    return load_gdml(create_gdml([format_box("s", 10)], volumes, racks))
