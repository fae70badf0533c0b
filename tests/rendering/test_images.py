"""Rendered images, compared with closed forms and with reference images."""

import os

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)
from support.rays import DATA, normalize_vectors

FRONT_VIEW = engine.View(eye=(0, 0, 1000), look=(0, 0, 0), up=(0, 1, 0), size=(65, 49))
CENTRE_PIXEL = 24, 32


def get_pixel_centres(view, image_height):
    """Return x and y of each pixel's centre, in the unit of `image_height`."""
    column_count, row_count = view.size
    x, y = np.meshgrid(
        np.arange(column_count) + 0.5 - column_count / 2,
        row_count / 2 - np.arange(row_count) - 0.5,
    )
    return x * image_height / row_count, y * image_height / row_count


@pytest.mark.parametrize("scale", [1e-5, 1, 1e3])
def test_perspective_sphere_matches_closed_form_at_any_scale(load_gdml, backend, scale):
    """The radius ranges from 2 um to 200 m, and the centre is 30 m from the origin."""
    centre = np.array([30_000.0, 0, 0])
    radius = 200 * scale
    offset = scale * np.array([90, 50, -1000])  # from the eye to the centre
    gdml = create_single_solid_gdml(format_element("orb", name="s", r=radius), position=centre)
    geometry = load_gdml(gdml.replace("100000", "1e7"))  # enlarges the world
    view = FRONT_VIEW.but(eye=centre - offset, look=centre - offset - (0, 0, scale), shade="normal")
    image = engine.render(geometry, view, samples=1, backend=backend)

    x, y = get_pixel_centres(view, 2 * np.tan(np.radians(22.5)))
    rays = normalize_vectors(np.stack([x, y, -np.ones_like(x)], axis=-1))
    discriminant = (rays @ offset) ** 2 - offset @ offset + radius**2
    is_hit = discriminant > 0
    distance = (rays @ offset)[is_hit] - np.sqrt(discriminant[is_hit])
    normals = (distance[:, None] * rays[is_hit] - offset) / radius
    assert (image.volume == np.where(is_hit, 1, -1)).all()
    assert np.isinf(image.depth[~is_hit]).all()
    assert image.depth[is_hit] == pytest.approx(-distance * rays[is_hit, 2], rel=3e-6)
    assert np.abs(image.rgba[is_hit, :3] - 255 * (normals + 1) / 2).max() <= 0.6


def test_orthographic_box_has_exact_depth_and_antialiased_edge(load_gdml, backend):
    geometry = load_gdml(
        create_single_solid_gdml(format_box("s", 20, 10, 4), position=(5.25, 8, 0))
    )
    view = FRONT_VIEW.but(ortho=49, shade="normal")
    image = engine.render(geometry, view, samples=256, backend=backend)
    x, y = get_pixel_centres(view, 49)
    assert (image.depth[(abs(x - 5.25) < 10) & (abs(y - 8) < 5)] == 998).all()
    inside, edge, outside = image.rgba[16, 46:49, 2].astype(float) ** 2
    assert (edge - outside) / (inside - outside) == pytest.approx(0.75, abs=0.02)


@pytest.fixture
def create_nested_cubes(load_gdml):
    """A factory for a 200 mm iron cube (id 1) with a 100 mm daughter cube (id 2)."""

    def create_geometry(material="G4_Cu", position=(0, 0, 0)):
        solids = [format_box("large", 200), format_box("small", 100)]
        volumes = [
            format_volume("Inner", "small", material=material),
            format_volume("Outer", "large", format_physvol("Inner", position)),
        ]
        return load_gdml(create_gdml(solids, volumes, [format_physvol("Outer")]))

    return create_geometry


def render_centre(geometry, backend, **changes):
    """Return the volume id and the approximate depth of the central pixel."""
    image = engine.render(geometry, FRONT_VIEW, backend=backend, **changes)
    depth = float(image.depth[CENTRE_PIXEL])
    return int(image.volume[CENTRE_PIXEL]), pytest.approx(depth, abs=1e-3)


@pytest.mark.parametrize(("z", "expected"), [(0, (1, 900)), (50.01, (2, 899.99)), (400, (2, 550))])
def test_daughter_is_visible_if_it_protrudes(create_nested_cubes, backend, z, expected):
    assert render_centre(create_nested_cubes(position=(0, 0, z)), backend) == expected


def test_flush_daughter_is_visible_in_every_pixel(create_nested_cubes, backend):
    geometry = create_nested_cubes(position=(0, 0, 50))
    view = FRONT_VIEW.but(eye=(700, 300, 400), look=(0, 0, 100), fov=1)
    assert (engine.render(geometry, view, backend=backend).volume == 2).all()


def test_cuts_are_capped(create_nested_cubes, backend):
    geometry = create_nested_cubes()
    assert render_centre(geometry, backend, cuts=[(0, 0, 2, 150)]) == (1, 925)
    assert render_centre(geometry, backend, cuts=[(0, 0, 1, 10)]) == (2, 990)
    assert render_centre(geometry, backend, cuts=[(0, 0, -1, -200)])[0] == -1


def test_near_distance_is_not_capped(create_nested_cubes, backend):
    assert render_centre(create_nested_cubes(), backend, near=925) == (2, 950)


def test_hidden_daughter_is_a_cavity(create_nested_cubes, backend):
    centred, front, back = (create_nested_cubes("G4_AIR", (0, 0, z)) for z in (0, 50, -50))
    assert render_centre(centred, backend, cuts=[(0, 0, 1, 10)]) == (1, 1050)
    assert render_centre(front, backend) == (1, 1000)
    assert render_centre(back, backend, cuts=[(0, 0, 1, -10)])[0] == -1


@pytest.mark.parametrize(
    ("name", "geometry", "changes"),
    [
        ("demo", "demo:small", {}),
        (
            "primitives",
            DATA / "geant4/primitives.gdml.gz",
            {"eye": (2250, 2250, 9000), "look": (2250, 2250, 0), "ortho": 5000},
        ),
    ],
)
def test_image_matches_reference(tmp_path, backend, name, geometry, changes):
    """Set RAYLOUPE_UPDATE_IMAGES to overwrite the references, and inspect them afterwards."""
    rgba = engine.render(geometry, size=(200, 200), backend=backend, **changes).rgba
    reference_path = DATA / f"images/{name}.png"
    is_updating = os.environ.get("RAYLOUPE_UPDATE_IMAGES")
    Image.fromarray(rgba).save(reference_path if is_updating else tmp_path / "actual.png")
    differs = np.abs(rgba.astype(int) - np.asarray(Image.open(reference_path))).max(axis=2) > 2
    assert differs.mean() < 0.002, f"see {tmp_path}"
