"""Renders videos: a tour of bookmarks, or the playback of an event."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from ...bookmarks import Flight, bookmarks_for
from ...bookmarks.locations import FileLike
from ...bookmarks.resolution import list_view_inputs, merge_bookmark_options
from ...engine import InputError, Picture, View, load, load_event
from ...engine.backends import Backend
from ...engine.core.progress import ProgressCallback
from ...engine.core.validation import validate_vector
from ...engine.events.tracks import tracks_of
from ...engine.readers.loader import GeometryLike
from ...engine.rendering.image_api import get_renderer
from ...engine.rendering.renderer import DEFAULT_SAMPLES
from ...engine.rendering.view_resolution import resolve_view
from ...engine.storage.outputs import check_outputs
from .images import open_image_renderer
from .video_encoder import open_video_writer, round_size_to_even, validate_video_path

MAX_SECONDS = 600  # of a flight or a hold
PLAYBACK_SECONDS = 6.0  # default duration of one playback of an event


def _split_names(text: str, names: Collection[str]) -> Iterator[str]:
    """Split `text` at commas, except those inside one of `names`."""
    parts = text.split(",")
    while parts:
        prefixes = (",".join(parts[:count]) for count in range(len(parts), 0, -1))
        name = next(
            (
                candidate
                for prefix in prefixes
                for candidate in (prefix, prefix.strip())
                if candidate in names
            ),
            parts[0].strip(),
        )
        yield name
        del parts[: name.count(",") + 1]


def _generate_tour_frames(
    stops: list[View], flight_frame_count: int, hold_frame_count: int
) -> Iterator[tuple[View, int]]:
    """Yield each view to draw, with its frame count."""
    yield stops[0], hold_frame_count
    for start, end in itertools.pairwise(stops):
        flight = Flight(start, end)
        yield from (
            (flight.at(frame / (flight_frame_count + 1)), 1)
            for frame in range(1, flight_frame_count + 1)
        )
        yield end, hold_frame_count


def _write_frames(
    frames: Iterator[tuple[View, int]],
    total: int,
    render_image: Callable[[View], Picture],
    write_frame: Callable[[bytes], object],
    progress: ProgressCallback | None,
) -> None:
    written_count = 0
    for view, count in frames:
        pixels = render_image(view).rgba.tobytes()
        for _ in range(count):
            write_frame(pixels)
        written_count += count
        if progress:
            progress(written_count, total)


def tour(
    geometry: GeometryLike,
    stops: str | Sequence[str],
    output: str | PathLike[str],
    *,
    flight: float = 2.0,
    hold: float = 0.5,
    fps: int = 30,
    bookmarks: FileLike | None = None,
    progress: ProgressCallback | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    **options: Any,
) -> None:
    """Save a video in which the camera flies through a sequence of bookmarks.

    Args:
        geometry: A Geometry, a path or a demo name such as "demo:small".
        stops: Bookmark names or paths of saved PNGs, as a sequence or separated by commas. The
            first one sets the video's size.
        output: The video file: .mp4, .mov or .mkv.
        flight: The duration of each flight between two stops, in seconds, from 0 to 600.
        hold: The time spent at each stop, in seconds, from 0 to 600.
        fps: Frames per second, from 1 to 240.
        bookmarks: The bookmark file to read. The default is the geometry's.
        progress: Called with the number of frames written and their total.
        backend: "auto", "cpu", "cuda", "optix" or a Backend.
        threads: The thread count of the CPU back end. The default is all usable cores.
        **options: Keywords of `render`, which apply at every stop.
    """
    if not (0 <= flight <= MAX_SECONDS and 0 <= hold <= MAX_SECONDS):
        raise InputError(
            f"flight and hold must be from 0 to {MAX_SECONDS} seconds, "
            f"got flight={flight}, hold={hold}"
        )
    output = validate_video_path(output, fps)
    loaded_geometry = load(geometry)
    bookmark_file = bookmarks_for(loaded_geometry, bookmarks)
    if isinstance(stops, str):
        stops = list(_split_names(stops, {bookmark.name for bookmark in bookmark_file.read()}))
    if not stops:
        raise InputError("stops must name at least one bookmark")
    stop_keywords = [
        merge_bookmark_options(loaded_geometry, name, bookmark_file, options) for name in stops
    ]
    for name, keywords in zip(stops, stop_keywords, strict=True):
        check_outputs(
            output, inputs=list_view_inputs(loaded_geometry, name, bookmark_file, keywords)
        )

    events = [keywords.pop("event") for keywords in stop_keywords if "event" in keywords]
    if options.get("event") is None and len(set(events)) > 1:
        raise InputError("these bookmarks have different events: choose one with --event")
    size = round_size_to_even(stop_keywords[0]["view"].size)
    renderer = get_renderer(loaded_geometry, backend, threads)
    views = [
        resolve_view(renderer, keywords.pop("view").but(size=size)) for keywords in stop_keywords
    ]

    flight_frame_count = round(flight * fps)
    hold_frame_count = max(round(hold * fps), 1)
    total_frame_count = len(views) * (flight_frame_count + hold_frame_count) - flight_frame_count
    with (
        open_image_renderer(
            loaded_geometry, events[0] if events else None, renderer.backend
        ) as render_image,
        open_video_writer(output, size, fps) as write_frame,
    ):
        _write_frames(
            _generate_tour_frames(views, flight_frame_count, hold_frame_count),
            total_frame_count,
            partial(render_image, **stop_keywords[0]),
            write_frame,
            progress,
        )


def animate(
    geometry: GeometryLike,
    output: str | PathLike[str],
    *,
    seconds: float = PLAYBACK_SECONDS,
    during: Sequence[float] | None = None,
    fps: int = 30,
    bookmark: str | None = None,
    bookmarks: FileLike | None = None,
    progress: ProgressCallback | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    **options: Any,
) -> None:
    """Save a video that plays an event back.

    Args:
        geometry: A Geometry, a path or a demo name such as "demo:small".
        output: The video file: .mp4, .mov or .mkv.
        seconds: The video's duration, above 0 and at most 600.
        during: The event times of the first and last frames, in ns. The default is the event's
            time range.
        fps: Frames per second, from 1 to 240.
        bookmark: The name of a bookmark, or the path of a saved PNG, that provides the view.
        bookmarks: The bookmark file to read. The default is the geometry's.
        progress: Called with the number of frames written and their total.
        backend: "auto", "cpu", "cuda", "optix" or a Backend.
        threads: The thread count of the CPU back end. The default is all usable cores.
        **options: Keywords of `render`. `event` is required unless the bookmark has one.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds must be above 0 and at most {MAX_SECONDS}, got {seconds}")
    output = validate_video_path(output, fps)
    loaded_geometry = load(geometry)
    options = merge_bookmark_options(loaded_geometry, bookmark, bookmarks, {"view": None} | options)
    check_outputs(output, inputs=list_view_inputs(loaded_geometry, bookmark, bookmarks, options))
    if (source := options.pop("event", None)) is None:
        raise InputError("a video needs --event EVENT, or --tour A,B,C")
    event = load_event(source)
    renderer = get_renderer(loaded_geometry, backend, threads)
    samples = options.pop("samples", DEFAULT_SAMPLES)
    view = (options.pop("view") or View()).but(**options)
    view = resolve_view(renderer, view.but(size=round_size_to_even(view.size)))
    start_time, end_time = validate_vector(
        "during", during or tracks_of(event, renderer.backend).time_range, 2
    )
    times = np.linspace(start_time, end_time, max(round(seconds * fps), 2)).tolist()
    frames = ((view.but(time=time), 1) for time in times)
    with (
        open_image_renderer(loaded_geometry, event, renderer.backend) as render_image,
        open_video_writer(output, view.size, fps) as write_frame,
    ):
        _write_frames(
            frames, len(times), partial(render_image, samples=samples), write_frame, progress
        )
