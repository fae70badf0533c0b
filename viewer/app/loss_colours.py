"""Keeps the view's styles equal to the loss colours of the displayed event."""

from weakref import ref

from ...engine import Style
from ...engine.rendering.loss_styles import NO_LOSS_STYLE, create_loss_styles, is_loss_style
from .event_state import EventState
from .view_controller import ViewController


class LossColours:
    """The view holds the state, so undo and bookmarks include it."""

    def __init__(self, viewport: ViewController, events: EventState) -> None:
        self._viewport = viewport
        self._events = events
        self._coloured_event = ref(events.event) if events.event else None

    @property
    def is_enabled(self) -> bool:
        return NO_LOSS_STYLE in self._viewport.view.styles

    def _get_other_styles(self) -> list[Style]:
        styles = self._viewport.view.styles
        start = end = styles.index(NO_LOSS_STYLE) if self.is_enabled else len(styles)
        while end < len(styles) and is_loss_style(styles[end]):
            end += 1
        return [*styles[:start], *styles[end:]]

    def set_enabled(self, is_enabled: bool) -> None:
        event = self._events.event
        self._coloured_event = ref(event) if event else None
        loss_styles = create_loss_styles(event) if is_enabled and event else ()
        self._viewport.update_view(styles=(*self._get_other_styles(), *loss_styles))

    def update(self) -> None:
        """Recolour the volumes for a new event, or remove the colours if it has no losses."""
        event = self._events.event
        is_coloured = self._coloured_event and self._coloured_event() is event
        if event and not is_coloured and self.is_enabled:
            self.set_enabled("losses" in event.summary)
