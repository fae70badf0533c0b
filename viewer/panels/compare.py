"""The Compare panel: two events side by side, with the chi-squared of their histories."""

from collections.abc import Generator

from imgui_bundle import imgui

from ...engine import load_event
from ...engine.events.event import Event
from ...engine.rendering.renderer import Renderer
from ..app.event_state import EventEntry
from ..app.event_statistics import HistoryComparison, compare_histories
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..display.progressive import Display
from ..display.refinement import Refinement
from ..widgets.basic import draw_hint, draw_row, draw_text, draw_tooltip, draw_wrapped_text, em
from ..widgets.hit_plots import HitPlots
from .base import Panel
from .event import NO_EVENT_HINT

SAMPLE_COUNT = 4


class ComparePanel(Panel):
    title = "Compare"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._render_slot = TaskSlot(app.tasks, "Rendering both events")
        self._compare_slot = TaskSlot(app.tasks, "Comparing")
        self._directory_text = ""
        self._displays: list[tuple[Renderer, Display]] = []
        self._event_pair: tuple[Event, Event] | None = None
        self._comparison: HistoryComparison | None = None
        self._plots = HitPlots(app.viewport, app.player)

    def on_geometry_changed(self, *, is_reload: bool) -> None:
        for _, display in self._displays:
            display.close()
        self._displays = []
        self._event_pair = None

    def draw(self) -> None:
        if not self.app.events.event:
            draw_hint(NO_EVENT_HINT)
            return
        self._draw_reference_controls()
        if not (reference := self.app.events.reference_event):
            draw_hint("A is the displayed event. Use it as B and simulate another, or open a B.")
            return
        event_pair = self.app.events.event, reference
        if list(map(id, event_pair)) != list(map(id, self._event_pair or ())):
            self._event_pair = event_pair
            self._comparison = None
            self._compare_slot.start(
                lambda _: compare_histories(*event_pair, self.document.backend),
                self._set_comparison,
            )
        self._draw_images(event_pair)
        if self._comparison:
            self._draw_comparison(self._comparison)
        elif not self._compare_slot.is_active:
            draw_hint("A chi-squared needs histories or recorded photons in both events.")
        self._plots.draw(dict(zip("AB", event_pair, strict=True)))

    def _set_comparison(self, comparison: HistoryComparison | None) -> None:
        self._comparison = comparison

    def _draw_reference_controls(self) -> None:
        if imgui.button("Use as B"):
            self.app.events.use_as_reference()
        imgui.same_line()
        if imgui.button("Swap"):
            self.app.events.swap_with_reference()
        imgui.same_line()
        imgui.set_next_item_width(-1)
        is_entered, self._directory_text = imgui.input_text_with_hint(
            "##reference",
            "or B's directory",
            self._directory_text,
            imgui.InputTextFlags_.enter_returns_true,
        )
        if is_entered and (directory := self._directory_text.strip()):
            self.app.events.set_reference(EventEntry(load_event(directory), directory))

    def _draw_images(self, event_pair: tuple[Event, Event]) -> None:
        pixels_per_unit = imgui.get_io().display_framebuffer_scale.x
        width = max((imgui.get_content_region_avail().x - em(0.3)) // 2, 8)
        view = self.viewport.view.but(size=(int(width * pixels_per_unit),) * 2, gizmo=False)
        while len(self._displays) < len(event_pair):
            renderer = self.document.create_renderer()
            self._displays.append(
                (renderer, Display(renderer, view.size, Refinement(SAMPLE_COUNT)))
            )
        if self.display.has_event(event_pair[0]):
            self._displays[0][1].set_overlay(self.display.overlay)

        def advance_displays() -> bool:
            for (renderer, display), event in zip(self._displays, event_pair, strict=True):
                display.advance(renderer, view, event, pixels_per_unit / 2)
            return all(display.is_complete for _, display in self._displays)

        def refine_displays() -> Generator[float, None, None]:
            while not advance_displays():
                yield self._displays[-1][1].refinement.progress

        self._render_slot.cancel()
        is_compiling = self.document.renderer.get_compile_task(view) is not None
        if not (is_compiling or advance_displays() or self.app.player.is_playing):
            self._render_slot.start_steps(refine_displays())
        for name, (_, display) in zip("AB", self._displays, strict=True):
            if name == "B":
                imgui.same_line(0, em(0.3))
            corner = imgui.get_cursor_screen_pos()
            imgui.image(imgui.ImTextureRef(display.texture), (width, width), (0, 1), (1, 0))
            imgui.get_window_draw_list().add_text(
                corner, imgui.get_color_u32(imgui.Col_.text), name
            )

    def _draw_comparison(self, comparison: HistoryComparison) -> None:
        result, population = comparison
        draw_wrapped_text(
            f"chi-squared {result['chi2']:.1f} for {result['ndf']} d.o.f., p = {result['p']:.2g}"
        )
        count_a, count_b = result["photons"]
        draw_hint(f"from the histories of {count_a:,} and {count_b:,} {population}")
        if not imgui.begin_table("differences", 4, imgui.TableFlags_.sizing_fixed_fit):
            return
        for heading in ("A", "B", "chi2", "history"):
            imgui.table_setup_column(heading)
        imgui.table_headers_row()
        for index, difference in enumerate(result["differences"]):
            for cell in (
                f"{difference['a']:,}",
                f"{difference['b']:,}",
                f"{difference['chi2']:.1f}",
            ):
                imgui.table_next_column()
                draw_text(cell)
            imgui.table_next_column()
            history = difference["history"]
            is_selected = history == self.viewport.view.history
            if draw_row(index, history, is_selected) and history != "other":
                self.viewport.update_view(history="" if is_selected else history)
            draw_tooltip(history)
            imgui.same_line()
            imgui.dummy((imgui.calc_text_size(history).x, 0))
        imgui.end_table()
