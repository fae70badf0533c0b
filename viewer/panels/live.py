"""The Live panel: receives events from a directory or a socket."""

from imgui_bundle import imgui

from ...engine.live.access import DEFAULT_ADDRESS
from ...engine.live.event_stream import EventStream
from ..app.commands import Command
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import (
    WARNING_COLOUR,
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    draw_wrapped_text,
    em,
    iterate_visible_rows,
    use_text_colour,
)
from .base import Panel

MAX_VISIBLE_MESSAGES = 3


class LivePanel(Panel):
    title = "Live"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._field_texts = {"Directory": "", "Address": DEFAULT_ADDRESS, "Keys": ""}
        if self.app.live.stream and self.app.ui.are_panels_visible:
            self.request_focus()

    def get_commands(self) -> list[Command]:
        live = self.app.live
        return [
            Command("Tools", "Previous live event", "f6", live.show_previous),
            Command("Tools", "Next live event", "f7", live.show_next),
            Command("Tools", "Follow live events", "f8", live.toggle_following),
        ]

    def draw(self) -> None:
        if stream := self.app.live.stream:
            self._draw_stream(stream)
        elif not self.app.live.is_closing:
            self._draw_start_controls()

    def _input_text(self, label: str, tooltip: str) -> str:
        imgui.set_next_item_width(em(13))
        _, self._field_texts[label] = imgui.input_text(label, self._field_texts[label])
        draw_tooltip(tooltip)
        return self._field_texts[label].strip()

    def _draw_start_controls(self) -> None:
        draw_hint("Shows events as they arrive.")
        directory = self._input_text("Directory", "Each new subdirectory is read as an event")
        if imgui.button("Watch") and directory:
            self.app.live.start(watch=directory)
        address = self._input_text("Address", "tcp://HOST:PORT, or ipc://PATH")
        keys = self._input_text("Keys", "From `rayloupe keys`; required except on loopback")
        if imgui.button("Listen"):
            self.app.live.start(listen=address, keys=keys or None)

    def _draw_stream(self, stream: EventStream) -> None:
        for source in stream.sources:
            draw_wrapped_text(source.address)
        for label, select_event, target in (
            ("Previous", stream.select_previous, stream.previous_event),
            ("Next", stream.select_next, stream.next_event),
        ):
            imgui.begin_disabled(target is None)
            if imgui.button(label):
                select_event()
            imgui.end_disabled()
            imgui.same_line()
        if imgui.checkbox("Follow", stream.is_following)[0]:
            self.app.live.toggle_following()
        imgui.same_line()
        if imgui.button("Stop##stream"):
            self.app.live.stop()
        draw_text(
            f"{stream.received_count:,} received, {stream.skipped_count:,} skipped, "
            f"{stream.rejected_count:,} rejected"
        )
        draw_tooltip(
            "An event is skipped if a newer one arrives before it is displayed. "
            "Its sender still receives the hits"
        )
        with use_text_colour(WARNING_COLOUR):
            for message in stream.messages[-MAX_VISIBLE_MESSAGES:]:
                draw_wrapped_text(message)
        imgui.begin_child("events")
        received_events = stream.events[::-1]
        for index in iterate_visible_rows(len(received_events)):
            received = received_events[index]
            hit_label = f"{len(received.event.hit):,} hits"
            if draw_row(received.number, received.name, received is stream.current, hit_label):
                stream.select(received)
        imgui.end_child()
