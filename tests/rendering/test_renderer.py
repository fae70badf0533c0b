"""Drawing in bands, compiling in advance, and the lifetime of a renderer's resources."""

import gc
import io
import weakref

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.engine.backends.structs import get_dtypes
from rayloupe.engine.rendering.camera import Camera
from rayloupe.engine.rendering.image_api import get_renderer
from rayloupe.engine.rendering.renderer import RenderResources
from support.gdml import create_single_solid_gdml, format_box
from support.top_view import TOP_VIEW


@pytest.mark.parametrize("changes", [{"edges": True, "occlusion": True}, {"slice": True}, {}])
def test_bands_give_the_same_pixels_as_a_whole_image(two_blocks, backend, changes):
    renderer = get_renderer(two_blocks, backend, None)
    view = TOP_VIEW.but(eye=(200, 300, 400), selected="left", cuts=(), **changes)
    buffers = renderer.allocate_buffers(view.size)
    for sample in range(3):
        for row in range(0, 100, 12):
            renderer.draw(view, buffers, sample=sample, rows=range(row, min(row + 12, 100)))
            renderer.render_image(view.but(size=(30, 30)), 2)  # must not affect the other image
    assert (backend.to_host(buffers["colour"]) == renderer.render_image(view, 3).rgba).all()


def test_compile_task_compiles_only_the_kernels_of_its_view(two_blocks, backend):
    renderer = get_renderer(two_blocks, backend, None)
    view = TOP_VIEW.but(edges=True)
    renderer.get_compile_task(view)()
    assert renderer.get_compile_task(view) is None
    assert renderer.get_compile_task(TOP_VIEW) is None
    assert renderer.get_compile_task(view.but(occlusion=True)) is not None


def test_camera_fields_are_in_the_order_of_the_kernel_struct():
    assert tuple(vars(Camera.from_view(TOP_VIEW))) == get_dtypes("double")["Camera"].names


def test_image_does_not_depend_on_thread_count():
    single_threaded = engine.render("demo:small", size=(80, 60), backend="cpu", threads=1)
    multi_threaded = engine.render("demo:small", size=(80, 60), backend="cpu", threads=5)
    assert (single_threaded.rgba == multi_threaded.rgba).all()


def test_cached_resources_are_freed_with_the_geometry(load_gdml, backend):
    geometry = load_gdml(create_single_solid_gdml(format_box("s", 20)))
    engine.render(geometry, TOP_VIEW, show="Thing", selected="Thing_PV", backend=backend)
    resources = weakref.ref(backend.cache.get(geometry, RenderResources, pytest.fail))
    del geometry
    gc.collect()
    assert resources() is None


def test_picture_has_a_png_representation_for_notebooks(plate, backend):
    image = engine.render(plate, TOP_VIEW, on_device=True, backend=backend)
    decoded = Image.open(io.BytesIO(image._repr_png_()))
    assert (np.asarray(decoded) == backend.to_host(image.rgba)).all()
