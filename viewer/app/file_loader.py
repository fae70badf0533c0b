"""Opens selected or dropped files, and reloads a geometry whose files change."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from ...engine import View
from ...engine.rendering.renderer import Renderer
from ...engine.rendering.view_resolution import resolve_view
from .document import GeometryDocument, GeometryLoader, create_loader
from .file_watcher import FileWatcher
from .notifications import Notifications, Source
from .recent_files import add_recent_file
from .tasks import Task, TaskRunner, TaskSlot
from .unsaved_results import UnsavedResultsGuard
from .view_controller import ViewController

FileOpener = Callable[[Path], None]


class GeometryInstaller(Protocol):
    def __call__(self, renderer: Renderer, loader: GeometryLoader, home_view: View | None) -> None:
        """Display a loaded geometry. `home_view` is None for a reload."""


def has_suffix(suffix: str, path: Path) -> bool:
    return path.suffix.lower() == suffix


class FileLoader:
    def __init__(
        self,
        document: GeometryDocument,
        viewport: ViewController,
        tasks: TaskRunner,
        notifications: Notifications,
        guard: UnsavedResultsGuard,
        install_geometry: GeometryInstaller,
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._notifications = notifications
        self._guard = guard
        self._install_geometry = install_geometry
        self._load_slot = TaskSlot(tasks, "Loading", Source.GEOMETRY)
        self._formats: list[tuple[Callable[[Path], bool], FileOpener]] = []
        self._watcher = FileWatcher()
        self._watcher.watch_geometry(document.geometry, is_reload=False)

    @property
    def is_loading(self) -> bool:
        return self._load_slot.is_active

    def register_format(self, predicate: Callable[[Path], bool], opener: FileOpener) -> None:
        """Add a format. Formats are tried in order, and any other file is a geometry."""
        self._formats.append((predicate, opener))

    def open_files(self, *names: str) -> None:
        """Open the first geometry among `names`, and then every file of a registered format."""
        geometry_names = []
        actions = []
        for name in names:
            path = Path(name)
            if opener := next((opener for matches, opener in self._formats if matches(path)), None):
                actions.append(partial(opener, path))
            else:
                geometry_names.append(name)

        def open_other_files() -> None:
            if (count := len(geometry_names)) > 1:
                self._notifications.show_status(f"Opened only the first of {count} geometries")
            for action in actions:
                action()

        if geometry_names:
            self._open_geometry(geometry_names[0], open_other_files)
        else:
            open_other_files()

    def reload_if_changed(self) -> None:
        if not self.is_loading and self._watcher.poll_change():
            self.reload()

    def reload(self) -> None:
        loader = self._document.loader
        view = self._viewport.view

        def load_geometry(_task: Task) -> Renderer:
            renderer = Renderer(loader(), self._document.backend)
            compile_view_kernels(renderer, view)
            return renderer

        self._load_slot.start(
            load_geometry,
            lambda renderer: self._install(renderer, loader, None),
            error_prefix="The last valid geometry is shown.\n",
        )

    def _open_geometry(self, name: str, on_opened: Callable[[], None]) -> None:
        loader = create_loader(name)
        view = self._viewport.view
        default_view = View(size=view.size, background=view.background, gizmo=view.gizmo)

        def load_geometry(_task: Task) -> tuple[Renderer, View]:
            renderer = Renderer(loader(), self._document.backend)
            home_view = resolve_view(renderer, default_view)
            compile_view_kernels(renderer, home_view)
            return renderer, home_view

        def install(renderer: Renderer, home_view: View) -> None:
            self._install(renderer, loader, home_view)
            on_opened()

        # Asking after the load also covers results that were produced while it ran.
        self._load_slot.start(
            load_geometry,
            lambda result: self._guard.confirm("open", partial(install, *result)),
            error_prefix=f"{Path(name).name} was not opened.\n",
        )

    def _install(self, renderer: Renderer, loader: GeometryLoader, home_view: View | None) -> None:
        self._watcher.watch_geometry(renderer.geometry, is_reload=home_view is None)
        add_recent_file(renderer.geometry.name)
        self._install_geometry(renderer, loader, home_view)


def compile_view_kernels(renderer: Renderer, view: View) -> None:
    if compile_kernels := renderer.get_compile_task(view):
        compile_kernels()
