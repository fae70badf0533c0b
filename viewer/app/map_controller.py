"""Opens, computes and saves the grid of the Map panel."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...engine import Grid, View
from ...engine.core.arrays import to_vector
from ...engine.events.event import LAYOUTS
from ...engine.grids import hdf5, storage
from ...engine.rendering.grid_reference import (
    Corners,
    GridReference,
    create_unsaved_name,
    is_saved_grid,
)
from ...engine.rendering.grid_store import grid_store
from ...engine.rendering.grids import load_view_grid
from ...engine.storage.files import get_file_signature
from ...engine.storage.input_files import read_npy
from .document import GeometryDocument
from .map_settings import MapSettings
from .notifications import Notifications, Source
from .simulation_settings import SimulationSettings, parse_path
from .tasks import Task, TaskRunner, TaskSlot
from .ui_state import MAP_PANEL, Confirmation, UiState
from .view_controller import ViewController

# View fields that apply to one grid, and are reset when another grid is shown.
PER_GRID_DEFAULTS = {
    f"grid_{name}": getattr(View, f"grid_{name}")
    for name in ("box", "sensor", "layer", "plane", "level", "range", "label")
}
# View fields whose change reads the grid, which may be slow or fail.
GRID_READ_FIELDS = ("grid_box", "grid_sensor", "grid_layer")


def _is_plain_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and not storage.get_complete_path(path).is_dir()


def is_grid_file(path: Path) -> bool:
    if _is_plain_array(path):
        shape = read_npy(path).shape  # photons and gensteps are 3-D arrays too
        return len(shape) == 3 and shape[1:] not in (LAYOUTS["hit"], LAYOUTS["genstep"])
    is_hdf5 = path.suffix.lower() in hdf5.SUFFIXES
    return is_hdf5 or (storage.get_complete_path(path) / storage.HEADER_FILE).is_file()


def embed_computed_map(view: View) -> View:
    """Return `view` with a computed map's data in place of its name, which may be released."""
    if isinstance(view.grid, str) and not is_saved_grid(view.grid) and grid_store.exists(view.grid):
        return view.but(grid=grid_store.get_grid(view.grid, None))
    return view


class MapController:
    def __init__(
        self,
        document: GeometryDocument,
        viewport: ViewController,
        tasks: TaskRunner,
        notifications: Notifications,
        ui: UiState,
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._tasks = tasks
        self._notifications = notifications
        self._ui = ui
        self._compute_slot = TaskSlot(tasks, "Mapping", Source.MAP)
        self._read_slot = TaskSlot(tasks, "Reading the grid")
        # Every computed map has this name, so that the undo history retains no old maps.
        self._result_name = create_unsaved_name()
        self._retained_paths: set[str] = set()
        self._result_revision = self._saved_revision = 0
        self._polled_file: tuple[str, object] | None = None  # its path and signature
        self.settings = MapSettings(box=self._detector_box)

    @property
    def active_task(self) -> Task | None:
        return self._compute_slot.active_task

    @property
    def has_unsaved_map(self) -> bool:
        return self._result_revision > self._saved_revision

    @property
    def _detector_box(self) -> Corners:
        defaults = self._document.renderer.scene_defaults
        return to_vector(defaults.low), to_vector(defaults.high)

    def reset(self) -> None:
        """Discard the computed map and the settings, for another geometry."""
        self.release_grids()
        self.settings = MapSettings(box=self._detector_box)
        self._result_name = create_unsaved_name()
        self._saved_revision = self._result_revision

    def release_grids(self) -> None:
        """Free the computed map, and the contents of every file that has been displayed."""
        for reference in (self._result_name, *self._retained_paths):
            grid_store.release(reference)
        self._retained_paths.clear()

    def update_settings(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)

    def show_grid(self, grid: Grid | GridReference | None, box: Corners | None = None) -> None:
        """Display `grid`, or no grid if it is None. `box` gives the corners of a plain array."""
        self._viewport.update_view(**PER_GRID_DEFAULTS | {"grid": grid, "grid_box": box})

    def show_computed_map(self) -> None:
        if self._viewport.view.grid != self._result_name:
            self.show_grid(self._result_name)

    def open_grid(self, path: Path) -> None:
        box = self._detector_box if _is_plain_array(path) else None
        view = self._viewport.view.but(**PER_GRID_DEFAULTS | {"grid": path, "grid_box": box})

        def show_grid(loaded_view: View) -> None:
            self.show_grid(loaded_view.grid, box)
            hint = ". The file stores no bounds: set them in the Map panel" if box else ""
            self._notifications.show_status(f"Opened {path.name}{hint}")
            self._ui.request_panel(MAP_PANEL)

        self._read_slot.start(lambda _: load_view_grid(view), show_grid)

    def set_grid_field(self, name: str, value: Any) -> None:
        """Set a `grid_*` field of the view, after reading in a task the data that it selects."""
        view = self._viewport.view.but(**{name: value})
        if name not in GRID_READ_FIELDS:
            self._viewport.set_view(view)
            return

        def apply_field(loaded_view: View) -> None:
            if self._viewport.view.grid == loaded_view.grid:
                self._viewport.update_view(**{name: value})

        self._read_slot.start(lambda _: load_view_grid(view), apply_field)

    def reload_if_changed(self) -> None:
        view = self._viewport.view
        path = view.grid
        if not is_saved_grid(path):
            return
        grid_store.retain(path)  # so that it stays displayed if its file is deleted or corrupted
        self._retained_paths.add(path)
        if not grid_store.is_stale(path):
            return
        file_version = path, get_file_signature(Path(path))
        if file_version != self._polled_file:
            self._polled_file = file_version
            self._read_slot.start(
                lambda _: load_view_grid(view),
                lambda _: self._viewport.invalidate_image(),
                error_prefix="The last valid grid is shown.\n",
            )

    def start(self, simulation_settings: SimulationSettings) -> None:
        """Compute a map, after confirmation if it would replace an unsaved one."""
        compute = partial(self._compute, simulation_settings)
        if self.has_unsaved_map:
            message = "The map is not saved (Map > Save), and the new one replaces it."
            self._ui.ask_confirmation(Confirmation(message, "Discard and start", compute))
        else:
            compute()

    def stop(self) -> None:
        self._compute_slot.cancel()
        self._notifications.show_status("Stopped. The partial map is kept", Source.MAP)

    def save(self) -> None:
        """Queue a write of the displayed grid, which may be partial, to `settings.output`."""
        view = self._viewport.view
        overwrite = self.settings.overwrite
        revision = self._result_revision
        path = parse_path(self.settings.output, "the grid's output file")
        grid = grid_store.get_grid(view.grid or "", view.grid_box)

        def write_grid(task: Task) -> View:
            task.report_progress(None)
            grid.save(path, overwrite=overwrite)
            return load_view_grid(view.but(grid=path))

        def on_saved(saved_view: View) -> None:
            if view.grid == self._result_name:
                self._saved_revision = revision
            is_current = revision == self._result_revision and not self._compute_slot.is_active
            if is_current and self._viewport.view.grid == view.grid:
                self._viewport.update_view(grid=saved_view.grid)  # a bookmark can store a path
            self._notifications.show_status(f"Saved {path}", Source.MAP_SAVE)

        self._notifications.begin_operation(Source.MAP_SAVE)
        self._tasks.start(
            f"Saving {path.name}",
            write_grid,
            on_saved,
            source=Source.MAP_SAVE,
            error_prefix="The grid was not saved.\n",
            writes_file=True,
        )

    def _compute(self, simulation_settings: SimulationSettings) -> None:
        settings = self.settings
        geometry = self._document.geometry
        backend = self._document.backend
        if settings.covers_everything:
            settings = replace(settings, box=self._detector_box)

        def compute_grid(task: Task) -> Grid:
            is_first = True

            def post_partial_result(grid: Grid) -> None:
                nonlocal is_first
                task.post(partial(self._show_result, grid, is_first=is_first))
                is_first = False

            return settings.run(
                geometry, backend, simulation_settings, task.report_progress, post_partial_result
            )

        def on_done(grid: Grid) -> None:
            self._show_result(grid, is_first=False)
            status = f"Mapped {grid.quantity} in {np.isfinite(grid.values).sum():,} voxels"
            self._notifications.show_result(status, Source.MAP)

        self._notifications.begin_operation(Source.MAP)
        self._compute_slot.start(compute_grid, on_done, error_prefix="Nothing was mapped.\n")

    def _show_result(self, grid: Grid, *, is_first: bool) -> None:
        name = self._result_name
        viewport = self._viewport
        is_rerun = (
            viewport.view.grid == name and grid_store.get_grid(name, None).quantity == grid.quantity
        )
        grid_store.set_grid(name, grid)
        self._result_revision += 1
        if is_first:
            viewport.begin_undo_step()
            if is_rerun:
                viewport.update_view(grid_sensor=None)
            else:
                self.show_grid(name)
        if viewport.view.grid == name:
            viewport.invalidate_image()
