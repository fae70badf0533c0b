"""Beams, ray packets, pairs of floats and span buffers, against queries that use none of them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rayloupe import engine
from rayloupe.engine import Style
from rayloupe.engine.rendering import kernels, renderer
from rayloupe.engine.rendering.camera import Camera
from rayloupe.engine.rendering.pipeline import encode_float_pairs
from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume
from support.random_gdml import COMPOSITES, PRIMITIVES, WORLD_GRID_MM, generate_random_solids
from support.rays import normalize_vectors
from support.top_view import TOP_VIEW

pytestmark = pytest.mark.slow

GRID_CENTRE = np.array([2.5, 2.5, 0]) * WORLD_GRID_MM
GRID_VIEW = engine.View(
    eye=GRID_CENTRE + np.array([-5, -2, 3]) * WORLD_GRID_MM, look=GRID_CENTRE, size=(403, 301)
).but(up=(0, 0, 1))
TRANSLUCENT = [Style("*", opacity=0.3), Style("World", visible=False)]


@pytest.fixture
def random_solids(load_gdml):
    return load_gdml(generate_random_solids(5, [*PRIMITIVES, *COMPOSITES]))


def get_camera_rays(view):
    """Return the origins and the unit directions of the pixels' centres, each (H * W, 3)."""
    width, height = view.size
    x, y = np.meshgrid(np.arange(width) + 0.5 - width / 2, height / 2 - np.arange(height) - 0.5)
    camera = Camera.from_view(view)
    origins, targets = (
        camera.unproject_pixel(x.reshape(-1, 1), y.reshape(-1, 1), depth) for depth in (0, 1e3)
    )
    return origins, normalize_vectors(targets - origins)


def render_layer_by_layer(monkeypatch, *arguments, **keywords):
    """Render with the kernel that traverses the hierarchy again for each face."""
    with monkeypatch.context() as patch:
        patch.setattr(renderer, "select_render_kernel", lambda view: kernels.GENERAL_KERNEL)
        return engine.render(*arguments, **keywords)


def count_different_pixels(actual, expected):
    return (np.abs(actual.rgba.astype(int) - expected.rgba).max(axis=2) > 2).sum()


@pytest.mark.parametrize("lens", [{"fov": 50}, {"fov": 110}, {"ortho": 6 * WORLD_GRID_MM}])
def test_depths_and_ids_match_traced_rays(random_solids, backend, lens):
    view = GRID_VIEW.but(**lens)
    image = engine.render(random_solids, view, samples=1, backend=backend)
    origins, directions = get_camera_rays(view)
    hits = engine.trace(random_solids, origins, directions, precision="double", backend="cpu")
    expected_ids = np.where(hits.after_id > 0, hits.after_id, -1)
    expected_depths = hits.distance * (directions @ Camera.from_view(view).forward)
    is_match = (image.volume.ravel() == expected_ids) & (
        (expected_ids < 0) | np.isclose(image.depth.ravel(), expected_depths, rtol=1e-5)
    )
    assert (expected_ids > 0).sum() > 50
    assert (~is_match).sum() <= 2  # a ray that grazes a silhouette


@pytest.mark.parametrize("cuts", [(), [(1, 0, 0.3, 100)]], ids=["whole", "cut"])
def test_beams_do_not_change_an_image(monkeypatch, backend, cuts):
    geometry = engine.load("demo:small")
    view = engine.View(eye=(900, -400, 300), look=(0, 800, 0), size=(200, 120), cuts=cuts)
    cavities = {"show": "*", "hide": "*glass*", "near": 1500}
    for changes in ({"hide": "Acrylic"}, cavities, {"styles": TRANSLUCENT[:1]}):
        actual = engine.render(geometry, view, samples=1, backend=backend, **changes)
        with monkeypatch.context() as patch:
            patch.setattr(renderer, "attach_beams", lambda *arguments: (0, 0))
            expected = engine.render(geometry, view, samples=1, backend=backend, **changes)
        assert len(np.unique(expected.rgba)) > 30
        assert np.array_equal(actual.volume, expected.volume)
        assert count_different_pixels(actual, expected) <= 2


def test_one_traversal_finds_the_layers_of_every_kind_of_solid(random_solids, monkeypatch, backend):
    arguments = {"samples": 1, "backend": backend, "styles": TRANSLUCENT}
    actual = engine.render(random_solids, GRID_VIEW, **arguments)
    expected = render_layer_by_layer(monkeypatch, random_solids, GRID_VIEW, **arguments)
    assert count_different_pixels(actual, expected) <= 2


def create_plate_stack(plate_count, arrangement):
    """Return a file in which a ray along z enters material `plate_count` times."""
    solids = [format_box("plate", 50, 50, 2)]
    if arrangement == "one solid":
        for index in range(1, plate_count):
            previous = f"union{index - 1}" if index > 1 else "plate"
            solids.append(
                format_boolean("union", f"union{index}", previous, "plate", (0, 0, -3 * index))
            )
        volumes = [format_volume("Plate", f"union{plate_count - 1}")]
        return create_gdml(solids, volumes, [format_physvol("Plate")])
    pitch = {"touching": 2, "separated": 3, "coincident": 0}[arrangement]
    placements = [format_physvol("Plate", (0, 0, -pitch * index)) for index in range(plate_count)]
    return create_gdml(solids, [format_volume("Plate", "plate")], placements)


@pytest.mark.parametrize("arrangement", ["touching", "separated", "coincident", "one solid"])
def test_more_layers_than_a_buffer_holds_are_all_blended(load_gdml, backend, arrangement):
    plate_count, opacity = 70, 5 / 255
    geometry = load_gdml(create_plate_stack(plate_count, arrangement))
    view = TOP_VIEW.but(size=(4, 4), background="light")

    def render_centre(opacity):
        styles = [Style("Plate", "#203040", opacity)]
        return engine.render(geometry, view, samples=1, backend=backend, styles=styles).rgba[
            2, 2, :3
        ]

    transmittance = (1 - opacity) ** (1 if arrangement == "coincident" else plate_count)
    expected = (1 - transmittance) * render_centre(1) + transmittance * 255
    assert render_centre(opacity) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("opacity", [1, 0.5])
def test_1_um_film_is_resolved_30_m_from_the_eye_in_rotated_mothers(load_gdml, backend, opacity):
    angles = (0.3, -0.5, 0.7)
    to_world = Rotation.from_euler("xyz", angles).inv()
    solids = [format_box("mother", 7e4), format_box("film", 900, 900, 1e-3)]
    solids.append(format_box("substrate", 900, 900, 2))
    # The substrate has the higher id, so it would hide the film if their faces tied.
    daughters = [
        format_physvol("Film", (0, 0, -3e4 + 5e-4)),
        format_physvol("Substrate", (0, 0, -3e4 - 1)),
    ]
    volumes = [format_volume("Film", "film"), format_volume("Substrate", "substrate")]
    volumes.append(format_volume("Mother", "mother", *daughters))
    placements = [format_physvol("Mother", rotation=angles)]
    geometry = load_gdml(create_gdml(solids, volumes, placements, world=3e5))
    styles = [Style("Film", "#ff0000", opacity), Style("Substrate", "#0000ff")]
    view = engine.View(eye=(90, 50, 20), look=to_world.apply((0, 0, -3e4)), fov=1, size=(48, 48))
    image = engine.render(geometry, view, samples=1, backend=backend, hide="Mother", styles=styles)
    assert (image.volume == 2).all()
    red, _, blue, _ = np.moveaxis(image.rgba.astype(int), 2, 0)
    assert (red > 3 * blue).all() if opacity == 1 else (np.abs(red - blue) <= 2).all()


def test_float_pairs_keep_46_bits():
    values = np.random.default_rng(0).normal(size=100) * 3e4
    pairs = encode_float_pairs(values).view(np.float32).reshape(-1, 2)
    assert pairs.sum(axis=1, dtype=float) == pytest.approx(values, rel=2**-46)
