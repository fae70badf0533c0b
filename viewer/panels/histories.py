"""The Histories panel: lists the recorded photons' histories, and filters the tracks by them."""

from imgui_bundle import imgui

from ...engine.events.steps import FLAG_DESCRIPTIONS
from ...engine.events.tracks import Histories
from ..widgets.basic import (
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    iterate_visible_rows,
    sanitize_text,
)
from .base import Panel
from .event import NO_EVENT_HINT


class HistoriesPanel(Panel):
    title = "Histories"

    def draw(self) -> None:
        tracks = self.app.player.tracks
        history_filter = self.app.history_filter
        if not tracks or not tracks.photon_count:
            draw_hint(
                "This event has no recorded photons: see --record." if tracks else NO_EVENT_HINT
            )
            return
        history_filter.count_if_changed()
        if imgui.button("All"):
            self.viewport.update_view(history="")
        imgui.same_line()
        imgui.set_next_item_width(-1)
        is_changed, pattern = imgui.input_text_with_hint(
            "##pattern", "*SC*SD | *AB", sanitize_text(self.viewport.view.history)
        )
        draw_tooltip("* matches any sequence of flags, and | separates alternatives")
        if is_changed:
            self.viewport.update_view(history=pattern)
        if history_filter.histories:
            self._draw_table(history_filter.histories)

    def _draw_table(self, histories: Histories) -> None:
        history_filter = self.app.history_filter
        pattern = self.viewport.view.history
        match_mask = history_filter.get_match_mask()
        photon_count = len(histories.photon_history_indices)
        draw_hint(f"{histories.counts[match_mask].sum():,} of {photon_count:,} photons are drawn")
        flags = imgui.TableFlags_
        if not imgui.begin_table("histories", 3, flags.scroll_x | flags.scroll_y | flags.row_bg):
            return
        for index in iterate_visible_rows(len(histories.texts)):
            history = histories.texts[index]
            count = int(histories.counts[index])
            imgui.table_next_column()
            if draw_row(index, "", bool(pattern and match_mask[index])):
                history_filter.toggle_history(history, keep_others=imgui.get_io().key_ctrl)
            draw_tooltip(", ".join(FLAG_DESCRIPTIONS.get(flag, flag) for flag in history.split()))
            imgui.same_line(0, 0)
            draw_text(f"{count:,}")
            for cell in (f"{count / photon_count:.1%}", history):
                imgui.table_next_column()
                draw_text(cell)
        imgui.end_table()
