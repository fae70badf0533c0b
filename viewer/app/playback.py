"""Event playback: advances the view's time with the clock."""

from ...engine.backends import Backend
from ...engine.events.tracks import Tracks, tracks_of
from ..export.videos import PLAYBACK_SECONDS
from .event_state import EventState
from .view_controller import ViewController

MAX_STEP_SECONDS = 0.25  # a stalled frame must not skip the event
TRAIL_FRACTION = 0.03  # of the event's time range


class EventPlayer:
    """Plays the displayed event. Event times are in ns, and clock times in seconds."""

    def __init__(self, events: EventState, viewport: ViewController, backend: Backend) -> None:
        self._events = events
        self._viewport = viewport
        self._backend = backend
        self.speed = 1.0
        self.is_looping = True
        self._is_playing = False
        self._last_clock_time: float | None = None

    @property
    def tracks(self) -> Tracks | None:
        event = self._events.event
        return tracks_of(event, self._backend) if event else None

    @property
    def time_range(self) -> tuple[float, float]:
        return self.tracks.time_range if self.tracks else (0.0, 1.0)

    @property
    def is_playing(self) -> bool:
        return self._is_playing and self._events.visible_event is not None

    @property
    def default_trail(self) -> float:
        start, end = self.time_range
        return float(f"{TRAIL_FRACTION * (end - start):.1g}")

    def set_speed(self, speed: float) -> None:
        self.speed = speed

    def set_looping(self, is_looping: bool) -> None:
        self.is_looping = is_looping

    def restart(self) -> None:
        """Play from the start of the event, with photons drawn as moving points."""
        view = self._viewport.view
        trail = view.trail if view.photons == "points" else self.default_trail
        self._viewport.restore_view(
            view.but(time=self.time_range[0], photons="points", trail=trail, photon=None)
        )
        self.play()

    def play(self) -> None:
        time = self._viewport.view.time
        start, end = self.time_range
        if time is None or not start <= time < end:
            self._viewport.update_view(time=start)
        self._is_playing = True
        self._last_clock_time = None
        self._events.set_visible(True)

    def pause(self) -> None:
        self._is_playing = False

    def toggle(self) -> None:
        if self.is_playing:
            self.pause()
        elif self._events.event and self._viewport.view.time is None:
            self.restart()
        elif self._events.event:
            self.play()

    def seek(self, time: float | None) -> None:
        self.pause()
        self._viewport.update_view(time=time)

    def step(self, fraction: float) -> None:
        """Seek by `fraction` of the time range."""
        time = self._viewport.view.time
        start, end = self.time_range
        self.seek(max((end if time is None else time) + fraction * (end - start), start))

    def advance(self, now: float) -> None:
        """Advance to the clock time `now`, with no undo step. A camera flight suspends playback."""
        previous_time = self._last_clock_time
        self._last_clock_time = now
        if not self.is_playing or previous_time is None or self._viewport.is_in_flight:
            return
        view = self._viewport.view
        start, end = self.time_range
        elapsed = min(now - previous_time, MAX_STEP_SECONDS)
        time = start if view.time is None else max(view.time, start)
        time += elapsed * self.speed * (end - start) / PLAYBACK_SECONDS
        if time > end:
            time = start if self.is_looping else end
            self._is_playing = self.is_looping
        self._viewport.restore_view(view.but(time=time))
