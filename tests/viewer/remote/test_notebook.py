"""The widget, from Python and in a real JupyterLab."""

import json
import secrets
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from rayloupe import engine, viewer
from rayloupe.engine import InputError, RayloupeError, View
from support.browser import open_page, read_canvas, wait_for_state
from support.subprocesses import create_environment
from support.web_app import require_modules, wait_until
from support.window_scene import BLOCK, VIEW

pytestmark = pytest.mark.slow

LAB_SETTINGS = """--no-browser --allow-root --ip=127.0.0.1 --port=0 --ServerApp.base_url=/user/me/
    --LabApp.news_url=None --LabApp.extension_manager=readonly
    --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate""".split()
NOTEBOOK_CELLS = [
    f"""from rayloupe import engine, viewer
view = engine.View(eye={VIEW.eye}, look=(0, 0, 0), up=(0, 1, 0), cuts=())
widget = viewer.widget("scene.gdml", view, height=300, samples=1, backend="cpu")
widget""",
    """import time
while not widget.selection or widget.view.size[1] < 300:
    time.sleep(0.05)
print("selected", widget.selection.path)
widget.view = widget.view.but(eye=(900, 0, 900))
viewer.render("scene.gdml", widget.view, samples=1, backend="cpu").rgba.tofile("expected.rgba")
engine.load("scene.gdml")""",
]


def test_python_reads_and_sets_the_state(egl, tank_path, tmp_path):
    require_modules("anywidget")
    geometry = engine.load(tank_path)
    torch = {"shape": "point", "position": (0, 0, 0), "wavelength": 420}
    event = engine.simulate(geometry, torch=torch, count=200, backend="cpu")
    widget = viewer.widget(geometry, backend="cpu", shade="normal")
    try:
        assert (widget.view.shade, widget.selection, widget.event) == ("normal", None, None)
        widget.view = View(eye=(0, 0, 900))
        assert (widget.view.eye, widget.view.shade) == ((0, 0, 900), "material")
        widget.selection = geometry.placed(1)
        assert (widget.selection.id, widget.view.selected) == (1, geometry.placed(1).path)
        with pytest.raises(InputError, match="missing"):
            widget.selection = "missing"
        with pytest.raises(InputError, match="must be a View"):
            widget.view = "top"
        widget.event = event
        assert len(event.hit) and widget.event.hit.tobytes() == event.hit.tobytes()
        widget.event = widget.selection = None
        assert (widget.selection, widget.event) == (None, None)
        (process,) = [p for p in psutil.Process().children() if "app_worker" in str(p.cmdline())]
        assert process.net_connections("inet") == []
    finally:
        widget.close()
    assert not process.is_running()
    with pytest.raises(RayloupeError, match="has quit"):
        _ = widget.view


def test_start_error_is_raised_in_the_cell(egl, scene_path):
    require_modules("anywidget")
    with pytest.raises(InputError, match="no bookmark"):
        viewer.widget(scene_path, bookmark="missing", backend="cpu")


def test_running_a_cell_again_closes_only_its_widgets(monkeypatch):
    require_modules("anywidget")
    from rayloupe.viewer.remote import notebook_widget

    def create_process(cell_id, run_id):
        request = {"metadata": {"cellId": cell_id}, "header": {"msg_id": run_id}}
        monkeypatch.setattr(
            notebook_widget, "get_ipython", lambda: Mock(get_parent=lambda: request)
        )
        monkeypatch.setattr(notebook_widget, "AppProcess", Mock(return_value=(process := Mock())))
        viewer.widget("demo:small")
        return process

    processes = [create_process(*run) for run in ("a1", "a1", "b2", "a3")]
    assert [process.close.called for process in processes] == [True, True, False, False]


@pytest.fixture
def lab_url(tmp_path):
    """The URL of a notebook in a new JupyterLab, which has a path prefix as under JupyterHub."""
    require_modules("anywidget", "jupyterlab")
    cell_fields = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python"}},
        "cells": [
            cell_fields | {"id": f"cell{index}", "source": source}
            for index, source in enumerate(NOTEBOOK_CELLS)
        ],
    }
    (tmp_path / "test.ipynb").write_text(json.dumps(notebook))
    token = secrets.token_hex()
    runtime_directory = tmp_path / ".jupyter"
    names = "JUPYTER_RUNTIME_DIR JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR IPYTHONDIR".split()
    environment = create_environment(JUPYTER_TOKEN=token, **dict.fromkeys(names, runtime_directory))
    log_path = tmp_path / "lab.log"
    command = [sys.executable, "-m", "jupyterlab", *LAB_SETTINGS]
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log) as lab,
    ):
        try:
            wait_until(lambda: "is running at" in log_path.read_text(), log_path.read_text)
            (info_path,) = runtime_directory.glob("jpserver-*.json")
            yield f"{json.loads(info_path.read_text())['url']}lab/tree/test.ipynb?token={token}"
        finally:
            lab.terminate()


def test_widget_runs_in_jupyterlab(egl, scene_path, lab_url, browser, tmp_path):
    with open_page(browser, lab_url, (1250, 800)) as page:

        def run_cell(index):
            page.locator(".jp-Notebook .cm-content").nth(index).click()
            page.keyboard.press("Control+Enter")

        page.get_by_text("| Idle").wait_for()
        run_cell(0)
        wait_for_state(page, "exact")
        canvas = page.locator("canvas[data-state]")
        canvas.click()
        page.keyboard.press("h")  # hides the panels
        page.keyboard.press("a")  # in JupyterLab, it would insert a cell
        run_cell(1)
        page.get_by_text(f"selected {BLOCK}").wait_for()
        page.locator(".jp-RenderedHTML").get_by_text("placed volumes").wait_for()
        assert page.locator(".jp-CodeCell").count() == len(NOTEBOOK_CELLS)
        canvas.scroll_into_view_if_needed()
        expected = np.fromfile(tmp_path / "expected.rgba", np.uint8).reshape(300, -1, 4)[..., :3]
        wait_until(lambda: np.array_equal(read_canvas(page), expected))
