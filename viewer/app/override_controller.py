"""The overrides that the user enters in the window."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...engine import Geometry, InputError
from ...engine.optics.overrides.application import load_with_overrides
from ...engine.optics.overrides.parsing import (
    ASSIGNMENTS_KEY,
    FORMAT_VERSION,
    SECTION_PREFIXES,
    SENSORS_KEY,
    Override,
    OverridesLike,
    read_overrides,
)
from ...engine.storage.files import write_atomically
from ...engine.storage.input_files import read_json
from .document import GeometryDocument, GeometryLoader
from .notifications import Notifications, Source
from .tasks import Task, TaskRunner, TaskSlot


def is_properties_file(path: Path) -> bool:
    """Return whether `path` is a JSON file with overrides, and not with bookmarks, for example."""
    section_names = {*SECTION_PREFIXES, SENSORS_KEY, ASSIGNMENTS_KEY}
    with suppress(InputError):
        keys = read_json(path) if path.suffix.lower() == ".json" else {}
        return any(key in section_names or "." in key for key in keys)
    return False


def _select_edits(edits: list[Override], *, are_constants: bool) -> list[Override]:
    return [edit for edit in edits if bool(edit.constant_name) == are_constants]


def _load_with_constants(loader: GeometryLoader, constants: list[Override]) -> Geometry:
    return load_with_overrides(loader(), constants)


class OverrideController:
    """Applies `edits` on top of the geometry's files and of the command line's overrides.

    A changed GDML constant reloads the geometry. Any other edit keeps the renderer.
    """

    def __init__(
        self,
        document: GeometryDocument,
        tasks: TaskRunner,
        notifications: Notifications,
        *,
        reload_geometry: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self._document = document
        self._notifications = notifications
        self._reload_geometry = reload_geometry
        self._on_change = on_change
        self._slot = TaskSlot(tasks, "Applying the overrides", Source.OVERRIDES)
        self._original_loader = document.loader
        self._requested_edits: list[Override] = []
        self._is_change_pending = False
        self.edits: list[Override] = []

    @property
    def _latest_edits(self) -> list[Override]:
        return self._requested_edits if self._slot.is_active else self.edits

    def add_edits(self, overrides: OverridesLike) -> None:
        """Apply `overrides`. Each replaces an earlier edit of the same value."""
        new_edits = read_overrides(overrides)
        keys = {edit.key for edit in new_edits if not edit.is_cumulative}
        self._set_edits([edit for edit in self._latest_edits if edit.key not in keys] + new_edits)

    def remove_edit(self, edit: Override) -> None:
        self._set_edits([other for other in self._latest_edits if other != edit])

    def clear_edits(self) -> None:
        self._set_edits([])

    def save(self, path: Path) -> None:
        """Write all overrides of the geometry as a new properties file."""
        if path.exists():
            raise InputError(f"{path}: it already exists. Choose another name")
        fields = {"version": FORMAT_VERSION, ASSIGNMENTS_KEY: self._document.geometry.overrides}
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(fields, indent=1) + "\n")
        self._notifications.show_export(path, Source.OVERRIDES, ", for --properties")

    def on_geometry_changed(self, is_reload: bool) -> None:
        is_changed, self._is_change_pending = self._is_change_pending, False
        if not is_reload:
            self._original_loader = self._document.loader
            self.edits = []
            return
        edits = self.edits
        self.edits = _select_edits(edits, are_constants=True)  # if the others are no longer valid
        property_edits = _select_edits(edits, are_constants=False)
        try:
            geometry = load_with_overrides(self._document.renderer.geometry, property_edits)
        except InputError as error:
            raise InputError(f"The edited properties were discarded.\n{error}") from error
        self._install_edits(edits, geometry, is_changed=is_changed)

    def _set_edits(self, edits: list[Override]) -> None:
        constants = _select_edits(edits, are_constants=True)
        needs_reload = constants != _select_edits(self.edits, are_constants=True)
        loader = partial(_load_with_constants, self._original_loader, constants)
        rendered_geometry = self._document.renderer.geometry

        def apply_edits(_task: Task) -> Geometry:
            geometry = loader() if needs_reload else rendered_geometry
            return load_with_overrides(geometry, _select_edits(edits, are_constants=False))

        def install_edits(geometry: Geometry) -> None:
            if not needs_reload:
                self._install_edits(edits, geometry, is_changed=True)
                return
            self.edits = edits
            self._is_change_pending = True
            self._document.loader = loader
            self._reload_geometry()

        self._requested_edits = edits
        self._notifications.begin_operation(Source.OVERRIDES)
        self._slot.start(apply_edits, install_edits, error_prefix="Nothing was changed.\n")

    def _install_edits(
        self, edits: list[Override], geometry: Geometry, *, is_changed: bool
    ) -> None:
        self.edits = edits
        self._document.override_geometry(geometry)
        if is_changed:
            self._on_change()
