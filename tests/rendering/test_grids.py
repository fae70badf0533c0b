"""Voxel grids in rendered images, compared with closed forms."""

import numpy as np
import pytest
from PIL import Image
from scipy.interpolate import RegularGridInterpolator

from rayloupe import bookmarks, engine
from rayloupe.engine import Box, Grid, Style, Wedge
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.top_view import GRID_HIGH, GRID_LOW, TOP_VIEW, X, Y, create_uniform_grid

VIEW = TOP_VIEW.but(background="light", overlaps=False)
BOX = GRID_LOW, GRID_HIGH
IN_GRID = (abs(X) < 40) & (abs(Y) < 30)
ON_PLATE = (abs(X - 30) < 15) & (abs(Y) < 15)
# The colours at levels 0, 0.25, 0.5, 0.75 and 1.
VIRIDIS = np.array([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]])
TOP_COLOUR = VIRIDIS[-1]
WHITE = np.full(3, 255)


def sample_field(field, shape):
    """Return a grid of `field(x, y, z)` at the voxel centres."""
    centres = Grid(np.zeros(shape), *BOX).centres
    return Grid(field(*np.meshgrid(*centres, indexing="ij")), *BOX)


def get_pixel_values(values, k):
    """Return the value under each pixel, in layer `k` of an (8, 6, N) array; NaN outside it."""
    i = ((X + 40) // 10).astype(int).clip(0, 7)
    j = ((Y + 30) // 10).astype(int).clip(0, 5)
    return np.where(IN_GRID, values[i, j, k], np.nan)


@pytest.fixture
def render_grid(plate, backend):
    def render(grid, view=VIEW, **changes):
        return engine.render(plate, view, grid=grid, samples=1, backend=backend, **changes)

    return render


@pytest.fixture
def colour_indices():
    """An (8, 6, 4) array of random indices into VIRIDIS, with two columns of empty voxels."""
    values = np.random.default_rng(1).integers(0, 5, (8, 6, 4)).astype(float)
    values[1, 2] = values[6, 3] = np.nan
    return values


@pytest.mark.slow
@pytest.mark.parametrize("is_logarithmic", [False, True])
@pytest.mark.parametrize(("z", "k"), [(-15, 0), (0, 2), (12, 3), (20, 3)])
def test_slice_has_palette_colours_and_exact_depth(
    render_grid, colour_indices, is_logarithmic, z, k
):
    values = 1e-9 * 10**colour_indices if is_logarithmic else 3 * colour_indices - 5
    image = render_grid(Grid(values, *BOX), grid_plane=(0, 0, 2, 2 * z), grid_log=is_logarithmic)
    pixel_indices = get_pixel_values(colour_indices, k)
    is_visible = ~np.isnan(pixel_indices) & ~(ON_PLATE & (z < 7))
    expected_colours = VIRIDIS[pixel_indices[is_visible].astype(int)]
    assert image.rgba[is_visible, :3] == pytest.approx(expected_colours, abs=2)
    assert image.depth[is_visible] == pytest.approx(500 - z)
    assert (image.volume[is_visible] == -1).all()
    without_grid = render_grid(None)
    for name in ("rgba", "depth", "volume"):
        assert (getattr(image, name)[~is_visible] == getattr(without_grid, name)[~is_visible]).all()


def test_values_outside_the_range_are_clamped(render_grid):
    grid = Grid(np.array([-np.inf, 0, 1e-3, 10, 1e300]).reshape(5, 1, 1), *BOX)
    image = render_grid(grid, grid_log=True, grid_range=(1, 100))
    assert image.rgba[25, 18::16, :3][:5] == pytest.approx(VIRIDIS[[0, 0, 0, 2, 4]], abs=2)


def test_smooth_slice_reproduces_a_linear_field(render_grid):
    grid = sample_field(lambda x, y, z: x + y, (4, 4, 2))
    image = render_grid(grid, grid_smooth=True, grid_range=(-20, 20))
    for index, colour in enumerate(VIRIDIS):
        on_contour = (10 * index - 20 == X + Y) & (abs(X) < 14) & (abs(Y) < 22)
        assert np.abs(image.rgba[on_contour, :3] - colour).max() <= 2


def test_slice_follows_the_cut_and_covers_its_cap(render_grid):
    image = render_grid(create_uniform_grid(), cuts=[(1, 0, 0, 900), (0, 0, 3, 18.3)])
    assert image.depth[IN_GRID] == pytest.approx(493.9)
    assert (image.rgba[IN_GRID, :3] == TOP_COLOUR).all()
    assert (image.volume[ON_PLATE & ~IN_GRID] == 1).all()


def test_legend_omits_materials_that_the_grid_covers(render_grid, recorded_legends):
    for high in (GRID_HIGH, (46, 30, 20)):
        render_grid(create_uniform_grid(), slice=True, look=(0, 0, 6), grid_box=(GRID_LOW, high))
    assert recorded_legends == [["G4_Galactic", "G4_Fe"], ["G4_Galactic"]]


def test_single_layer_grid_is_sliced_in_its_plane(render_grid):
    grid = Grid(np.ones((4, 4, 1)), *BOX)
    depth = render_grid(grid, eye=(300, 0, 100), size=(101, 101), hide="*").depth
    assert depth[50, 55] == pytest.approx(np.hypot(300, 100) - 3 * 5 * 100 / 101)


def test_2d_slice_draws_volume_boundaries_over_the_grid(render_grid):
    image = render_grid(create_uniform_grid(), slice=True, look=(0, 0, 6), grid_as="volume")
    assert (image.rgba[50, 12:60, :3] == TOP_COLOUR).all()
    assert (image.rgba[50, 67:88, :3] == TOP_COLOUR).all()
    assert image.rgba[50, 64, 0] < TOP_COLOUR[0] / 2
    assert (image.volume == ON_PLATE).all()


@pytest.mark.parametrize("centre_x", [0, 50_000])
@pytest.mark.parametrize("ortho", [100, None])
def test_isosurface_of_radial_field_is_a_sphere(render_grid, ortho, centre_x):
    centre = np.array([centre_x, 0, 0])
    eye_offset = np.array([20, -30, 45])
    radius = 17
    grid = sample_field(lambda x, y, z: 1e-25 * (x * x + y * y + z * z), (80, 70, 60))
    view = VIEW.but(eye=centre + eye_offset, look=centre, ortho=ortho, hide="*")
    box = centre + GRID_LOW, centre + GRID_HIGH
    image = render_grid(grid, view, grid_box=box, grid_as="surface", grid_level=289e-25)

    distance = np.linalg.norm(eye_offset)
    pixel_radius = np.hypot(X, Y)
    cosine = 1 if ortho else np.cos(np.arctan(pixel_radius * np.tan(np.radians(22.5)) / 50))
    impact_parameter = pixel_radius if ortho else distance * np.sqrt(1 - cosine**2)
    with np.errstate(invalid="ignore"):
        expected_depth = cosine * (distance * cosine - np.sqrt(radius**2 - impact_parameter**2))
    is_central = impact_parameter < 15
    # Trilinear interpolation raises r squared by at most a quarter of the squared voxel diagonal.
    assert image.depth[is_central] == pytest.approx(expected_depth[is_central], abs=0.55 / 16)
    assert np.isfinite(image.depth[impact_parameter < 16.95]).all()
    assert np.isinf(image.depth[impact_parameter > 17]).all()


@pytest.mark.slow
def test_isosurface_of_random_field_misses_no_crossing(render_grid):
    """The reference is SciPy's interpolation, in steps of a thousandth of a voxel."""
    grid = Grid(np.random.default_rng(2).random((8, 6, 4)), *BOX)
    view = VIEW.but(eye=(60, 70, 80), size=(16, 16), ortho=60, hide="*")
    depth = render_grid(grid, view, grid_as="surface", grid_level=0.7).depth

    forward = -np.array(view.eye) / np.linalg.norm(view.eye)
    right = np.cross(forward, view.up) / np.linalg.norm(np.cross(forward, view.up))
    interpolate = RegularGridInterpolator(grid.centres, grid.values)
    distances = np.arange(60, 190, 0.01)
    for (row, column), actual in np.ndenumerate(depth):
        pixel_offset = (column - 7.5) * right + (7.5 - row) * np.cross(right, forward)
        points = view.eye + 60 / 16 * pixel_offset + distances[:, None] * forward
        is_inside = ((points > GRID_LOW) & (points < GRID_HIGH)).all(axis=1)
        clamped_points = points[is_inside].clip(np.add(GRID_LOW, 5), np.subtract(GRID_HIGH, 5))
        is_above = interpolate(clamped_points) >= 0.7
        crossings = distances[is_inside][1:][np.diff(is_above)]
        assert actual == pytest.approx(crossings.min(initial=np.inf), abs=0.011)
    assert 100 < np.isfinite(depth).sum() < 250


def test_isosurface_through_voxel_centres_has_holes_only_at_empty_voxels(render_grid):
    grid = sample_field(lambda x, y, z: z, (8, 6, 4))
    grid.values[1, 2] = np.nan
    view = VIEW.but(hide="*", grid_as="surface", grid_level=5)
    is_visible = ~np.isnan(get_pixel_values(grid.values, 0))
    assert render_grid(grid, view).depth == pytest.approx(np.where(is_visible, 495, np.inf))
    oblique = render_grid(grid, view, eye=(13, -21, 50), look=(10, 0, 5), ortho=None, fov=25)
    assert np.isfinite(oblique.depth).all()


def test_translucent_isosurface_blends_every_crossing(render_grid):
    grid = sample_field(lambda x, y, z: np.abs(z), (2, 2, 8))  # each ray crosses the level twice
    view = VIEW.but(grid_as="surface", grid_level=10, hide="*")
    opaque = render_grid(grid, view).rgba[IN_GRID, :3]
    translucent = render_grid(grid, view, grid_opacity=0.4).rgba[IN_GRID, :3]
    assert translucent == pytest.approx(0.36 * WHITE + 0.64 * opaque, abs=1.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sections", "path_length"),
    [
        ({}, 40),
        ({"near": 495}, 25),
        ({"cuts": [(0, 0, 1, -10)]}, 10),
        ({"cuts": [(0, 0, 1, -10)], "grid_cut": False}, 40),
        ({"box": Box((-99, -99, -3), (99, 99, 12))}, 15),
        ({"box": Box((-99, -99, -3), (99, 99, 12), remove=True)}, 25),
        ({"wedge": Wedge(-45, 90, "y")}, 20 + np.minimum(abs(X), 20)),
    ],
)
def test_uniform_volume_follows_the_beer_lambert_law(render_grid, sections, path_length):
    view = VIEW.but(grid_as="volume", grid_density=6, grid_range=(0, 2), hide="*", **sections)
    transmittance = np.where(IN_GRID, np.exp(-6 / 80 * 0.5 * path_length), 1)[..., None]
    expected = transmittance * WHITE + (1 - transmittance) * VIRIDIS[2]
    actual = render_grid(create_uniform_grid(), view).rgba[..., :3]
    assert actual == pytest.approx(expected, abs=1.5)


def test_volume_is_composited_with_the_geometry_in_depth_order(render_grid):
    def attenuate(path_length, colour):
        return TOP_COLOUR + np.exp(-4 / 80 * path_length) * (colour - TOP_COLOUR)

    without_grid = render_grid(None)
    plate_colour = without_grid.rgba[50, 80, :3]
    opaque = render_grid(create_uniform_grid(), grid_as="volume")
    assert opaque.rgba[50, 80, :3] == pytest.approx(attenuate(13, plate_colour), abs=1)
    assert (opaque.depth == without_grid.depth).all()

    styles = [Style("Plate", opacity=0.6)]
    translucent = render_grid(create_uniform_grid(), grid_as="volume", styles=styles)
    expected = attenuate(13, 0.6 * plate_colour + 0.4 * attenuate(27, WHITE))
    assert translucent.rgba[50, 80, :3] == pytest.approx(expected, abs=1)


def test_read_grid_returns_the_visible_voxel(plate, backend):
    values = np.arange(8 * 6 * 4.0).reshape(8, 6, 4)[:, :, ::-1]
    view = VIEW.but(grid=Grid(values, *BOX, "dose", "Gy", error=values / 10))

    def read_at(x, y, **changes):
        return engine.read_grid(plate, view.but(**changes), 50 + x, 50 - y, backend=backend)

    sample = read_at(-25, 12)
    assert (sample.voxel, sample.value, sample.unit) == ((1, 4, 2), values[1, 4, 2], "Gy")
    assert (sample.error, *sample.point) == pytest.approx((values[1, 4, 2] / 10, -25, 12, 0))
    assert read_at(-25, 12, grid_layer="error").value == sample.error
    assert read_at(-25, 12, grid_layer="relative-error").value == pytest.approx(0.1)
    assert read_at(25, 12) is None  # behind the plate
    assert read_at(-45, 0) is None  # outside the grid
    assert read_at(25, 12, slice=True).voxel == (6, 4, 2)
    assert read_at(-25, 12, grid_as="volume").voxel == (1, 4, 0)
    assert read_at(25, 12, grid_as="volume").voxel == (6, 4, 2)


@pytest.mark.parametrize("plane", [None, (0, 0, 1, 7), (0, 0, -1, 7)])
def test_grid_is_framed_and_the_detector_is_cut_at_its_slice(load_gdml, backend, plane):
    volumes = [format_volume("Shell", "s")]
    geometry = load_gdml(create_gdml([format_box("s", 900)], volumes, [format_physvol("Shell")]))
    view = engine.View(size=(60, 40), grid=create_uniform_grid(), grid_plane=plane)
    image = engine.render(geometry, view, samples=1, backend=backend)
    is_grid = (image.rgba[..., :3] == TOP_COLOUR).all(axis=2)
    assert is_grid.any()
    assert not is_grid[[0, -1]].any()
    assert not is_grid[:, [0, -1]].any()
    grid_only = engine.render(geometry, image.view, hide="*", samples=1, backend=backend)
    assert (is_grid == np.isfinite(grid_only.depth)).all()


def test_colour_bar_spans_the_palette(render_grid):
    with_bar = render_grid(create_uniform_grid(), size=(400, 300)).rgba
    without_bar = render_grid(create_uniform_grid(), size=(400, 300), grid_bar=False).rgba
    is_annotated = (with_bar != without_bar).any(axis=2)
    assert not is_annotated[70:].any()
    bar = with_bar[35, is_annotated[35], :3]
    assert bar[np.linspace(0, len(bar) - 1, 5).round().astype(int)] == pytest.approx(VIRIDIS, abs=3)


@pytest.mark.parametrize("value", [0, np.nan, -2, np.inf])
@pytest.mark.parametrize("is_logarithmic", [False, True])
def test_constant_grid_is_drawn_unless_empty(render_grid, value, is_logarithmic):
    image = render_grid(create_uniform_grid(value), size=(200, 200), grid_log=is_logarithmic)
    assert np.isfinite(image.depth[100, 100]) != np.isnan(value)


@pytest.mark.parametrize(
    "changes",
    [
        {"grid": 3},
        {"grid": "missing.h5"},
        {"grid": "unsaved:0"},
        {"grid": np.ones((2, 2, 2))},
        {"grid": np.ones((2, 2)), "grid_box": BOX},
        {"grid_box": (GRID_HIGH, GRID_LOW)},
        {"grid_box": (0, 0, 0, 1e-30, 1, 1)},
        {"grid_range": (2, 1)},
        {"grid_range": (0, 1), "grid_log": True},
        {"grid_level": np.nan},
        {"grid_plane": (0, 0, 0, 1)},
        {"grid_opacity": 2},
        {"grid_density": -1},
        {"grid_as": "cloud"},
        {"grid_layer": "error"},
        {"grid_sensor": 0},
    ],
)
def test_invalid_grid_field_is_rejected(plate, changes):
    with pytest.raises(engine.InputError):
        engine.render(plate, VIEW, **{"grid": create_uniform_grid()} | changes)


@pytest.mark.slow
def test_flags_and_png_metadata_reproduce_a_grid_image(plate, run_cli, tmp_path, colour_indices):
    grid_path = tmp_path / "grid.npy"
    first_png, second_png = tmp_path / "a.png", tmp_path / "b.png"
    np.save(grid_path, colour_indices)
    flags = f"--grid {grid_path} --grid-box -40,-30,-20,40,30,20 --grid-as volume --grid-density 9"
    flags += " --grid-log --grid-range 0.5,4 --grid-smooth --grid-label dose --size 170x160"
    assert run_cli("render", plate.name, *flags.split(), "-o", first_png)[0] == 0
    view = engine.View(size=(170, 160), grid=colour_indices, grid_box=BOX, grid_as="volume")
    view = view.but(grid_density=9, grid_log=True, grid_range=(0.5, 4), grid_smooth=True)
    expected = engine.render(plate, view, grid_label="dose").rgba
    assert (np.asarray(Image.open(first_png)) == expected).all()
    assert run_cli("render", plate.name, "--bookmark", first_png, "-o", second_png)[0] == 0
    assert second_png.read_bytes() == first_png.read_bytes()

    # The saved view refers to the file, so it shows the file's new contents.
    image = engine.render(plate, bookmarks.view_in_picture(first_png))
    np.save(grid_path, np.full((1, 1, 1), np.nan))
    assert (engine.render(plate, image.view).rgba != image.rgba).any()


def test_png_whose_grid_was_moved_still_opens(plate, run_cli, tmp_path):
    old_path, new_path = tmp_path / "grid", tmp_path / "moved"
    first_png, second_png = tmp_path / "a.png", tmp_path / "b.png"
    create_uniform_grid().save(old_path)
    assert (
        run_cli("render", plate.name, "--grid", old_path, "--size", "20x20", "-o", first_png)[0]
        == 0
    )
    old_path.rename(new_path)

    command = "render", plate.name, "--bookmark", first_png, "-o", second_png
    status, _, errors = run_cli(*command)
    assert status == 0
    assert "grid is missing" in errors
    assert bookmarks.view_in_picture(second_png).grid is None
    assert run_cli(*command, "--grid", old_path)[0] == 2
    assert run_cli(*command, "--grid", new_path)[0] == 0
    assert (np.asarray(Image.open(second_png)) == np.asarray(Image.open(first_png))).all()
