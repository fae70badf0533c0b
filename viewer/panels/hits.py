"""The Hits panel: histograms of times and wavelengths, the flat hit map, and the sensor table."""

from imgui_bundle import imgui

from ...engine.events.event import Event
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import draw_hint, draw_toggle
from ..widgets.hit_plots import HitPlots
from ..widgets.sensor_views import HitMapView, SensorTableView
from .base import Panel
from .event import NO_EVENT_HINT


class HitsPanel(Panel):
    title = "Hits"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._plots = HitPlots(app.viewport, app.player)
        self._is_logarithmic = False
        self._pages = {
            "Histograms": self._draw_histograms,
            "Hit map": HitMapView(app).draw,
            "Sensors": SensorTableView(app).draw,
        }
        self._page = "Histograms"

    def draw(self) -> None:
        event = self.app.events.event
        if not event:
            draw_hint(NO_EVENT_HINT)
            return
        for page in self._pages:
            if draw_toggle(page, page == self._page):
                self._page = page
            imgui.same_line()
        imgui.new_line()
        self._pages[self._page](event)

    def _draw_histograms(self, event: Event) -> None:
        _, self._is_logarithmic = imgui.checkbox("Logarithmic", self._is_logarithmic)
        self._plots.draw({"hits": event}, logarithmic=self._is_logarithmic)
