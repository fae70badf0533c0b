"""Functions that format small GDML documents. Lengths are in mm, and angles in rad."""

from rayloupe.engine.readers.demo.markup import format_element


def format_pose(position=None, rotation=None, scale=None, prefix=""):
    vectors = {f"{prefix}position": position, f"{prefix}rotation": rotation, "scale": scale}
    elements = []
    for tag, vector in vectors.items():
        if vector is not None:
            x, y, z = map(float, vector)
            elements.append(f'<{tag} name="v" x="{x!r}" y="{y!r}" z="{z!r}"/>')
    return "".join(elements)


def format_box(name, x, y=None, z=None):
    return format_element("box", name=name, x=x, y=y or x, z=z or x)


def format_boolean(kind, name, first, second, position=None, rotation=None, extra=""):
    return format_element(
        kind,
        format_element("first", ref=first),
        format_element("second", ref=second),
        format_pose(position, rotation),
        extra,
        name=name,
    )


def format_physvol(logical, position=None, rotation=None, scale=None, **attributes):
    return format_element(
        "physvol",
        format_element("volumeref", ref=logical),
        format_pose(position, rotation, scale),
        **attributes,
    )


def format_volume(name, solid, *children, material="G4_Fe"):
    return format_element(
        "volume",
        format_element("materialref", ref=material),
        format_element("solidref", ref=solid),
        *children,
        name=name,
    )


def create_gdml(solids, volumes, placements, *, define="", materials="", world=1e5):
    """Return a document whose world, a cube of side `world` named World, contains `placements`."""
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            "<gdml>",
            f"<define>{define}</define>",
            f"<materials>{materials}</materials>",
            "<solids>",
            *solids,
            format_box("hall", world),
            "</solids>",
            "<structure>",
            *volumes,
            format_volume("World", "hall", *placements, material="G4_Galactic"),
            "</structure>",
            '<setup name="Default" version="1.0"><world ref="World"/></setup>',
            "</gdml>\n",
        ]
    )


def create_single_solid_gdml(*solids, position=None, rotation=None, define=""):
    """Return a document that places the solid named "s" once, as the volume Thing."""
    return create_gdml(
        solids,
        [format_volume("Thing", "s")],
        [format_physvol("Thing", position, rotation)],
        define=define,
    )
