"""The Jupyter widget, which relays packets between its comm and the application's process."""

from os import PathLike
from pathlib import Path
from typing import Any

from ...engine import PlacedVolume, View
from ...engine.core.optional_imports import require_extra
from ...engine.core.type_validation import validate_arguments
from ...engine.events.event import Event, EventLike
from .app_process import AppProcess

with require_extra("web", "the widget needs anywidget"):
    import anywidget
    import traitlets
    from IPython.core.getipython import get_ipython

# A widget is never garbage collected, so running a cell again would accumulate processes.
_widgets_by_cell: dict[str, tuple[str, list["ViewerWidget"]]] = {}


def _close_earlier_widgets() -> list["ViewerWidget"]:
    """Close the widgets of the running cell's previous run, and return this run's list."""
    request: dict[str, Any] = getattr(get_ipython(), "get_parent", dict)()
    if not (cell_id := request.get("metadata", {}).get("cellId")):
        return []
    run_id = request["header"]["msg_id"]
    previous_run_id, widgets = _widgets_by_cell.setdefault(cell_id, (run_id, []))
    while widgets and previous_run_id != run_id:
        widgets.pop().close()
    _widgets_by_cell[cell_id] = run_id, widgets
    return widgets


class ViewerWidget(anywidget.AnyWidget):
    """The result of `rayloupe.viewer.widget`."""

    _esm = (Path(__file__).parent / "client.js").read_text()
    height = traitlets.Int().tag(sync=True)

    def __init__(self, launch_options: dict[str, Any], height: int) -> None:
        self._process: AppProcess | None = None
        super().__init__(height=height)
        cell_widgets = _close_earlier_widgets()
        self._process = AppProcess(launch_options, self._send_to_view)
        cell_widgets.append(self)
        self.on_msg(self._receive_from_view)

    def __repr__(self) -> str:
        return "<rayloupe widget>"

    @property
    def view(self) -> View:
        """The current view. Assigning one frames it as `render` does, at the widget's size."""
        view: View = self._call("get_view")
        return view

    @view.setter
    @validate_arguments
    def view(self, view: View) -> None:
        self._call("set_view", view)

    @property
    def selection(self) -> PlacedVolume | None:
        """The selected volume. Assign a PlacedVolume, a path or None."""
        selection: PlacedVolume | None = self._call("get_selection")
        return selection

    @selection.setter
    @validate_arguments
    def selection(self, selection: PlacedVolume | str | None) -> None:
        path = selection.path if isinstance(selection, PlacedVolume) else selection
        self._call("set_selection", path)

    @property
    def event(self) -> Event | None:
        """A copy of the displayed event. Assign an Event, its directory or None."""
        event: Event | None = self._call("get_event")
        return event

    @event.setter
    @validate_arguments
    def event(self, event: EventLike | None) -> None:
        if isinstance(event, str | PathLike):  # the kernel may have changed its directory
            event = Path(event).expanduser().absolute()
        self._call("set_event", event)

    def close(self) -> None:
        """End the application, and release its memory."""
        if self._process:
            self._process.close()
        super().close()

    def _call(self, name: str, *arguments: object) -> Any:
        assert self._process
        return self._process.call(name, *arguments)

    def _send_to_view(self, view_id: str, packet: bytes | None) -> None:
        action = "close" if packet is None else "packet"
        self.send({"id": view_id, "action": action}, None if packet is None else [packet])

    def _receive_from_view(self, _widget: object, content: Any, buffers: list[memoryview]) -> None:
        match content:
            case {"id": str(view_id), "action": "open" | "packet" | "close" as action}:
                assert self._process
                self._process.relay(view_id, action, b"".join(buffers))
