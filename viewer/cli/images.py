"""The `view` and `render` commands."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from click import option

from ...bookmarks.resolution import list_view_inputs, merge_bookmark_options
from ...engine import InputError
from ...engine.backends import Backend
from ...engine.storage.outputs import check_outputs
from ..desktop import launch
from ..export import images, videos
from ..export.image_files import get_image_format, save_arrays, save_image
from ..export.video_encoder import VIDEO_SUFFIXES
from ..remote.access import ADDRESS_PATTERN, DEFAULT_ADDRESS
from ..remote.launch import serve_web
from .bookmarks import bookmark_file_option, bookmark_option
from .options import (
    GeometryLoader,
    add_geometry_argument,
    backend_flags,
    backend_options,
    drop_unset_options,
    group_options,
    validate_output_files,
)
from .output import log_backend, open_progress_bar
from .parameter_types import PATH, VectorType
from .view_options import view_options


class _ViewCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give --web its default unless an address follows, so that GEOMETRY may come after it."""
        return super().parse_args(
            ctx,
            [
                f"--web={DEFAULT_ADDRESS}"
                if argument == "--web" and not ADDRESS_PATTERN.fullmatch(next_argument)
                else argument
                for argument, next_argument in pairwise([*args, ""])
            ],
        )


@click.command(cls=_ViewCommand)
@view_options
@bookmark_option
@bookmark_file_option
@option("--frames", type=int, metavar="N", help="Draw N frames, and exit.")
@option("--screenshot", type=PATH, metavar="F.png", help="Save the last frame.")
@option(
    "--watch", type=PATH, metavar="DIRECTORY", help="Show the events that appear in this directory."
)
@option("--listen", metavar="ADDRESS", help="Show the events that arrive at this ZeroMQ address.")
@option(
    "--keys",
    type=PATH,
    metavar="DIRECTORY",
    help="CURVE keys, required for a non-loopback address.",
)
@group_options(
    "web_options",
    dict,
    option(
        "--web",
        metavar="[HOST:PORT]",
        help="Serve the window to a browser. Default: 127.0.0.1 and a free port.",
    ),
    option(
        "--certificate",
        type=PATH,
        metavar="F.pem",
        help="TLS certificate for --web, required for a non-loopback address.",
    ),
    option("--private-key", type=PATH, metavar="F.pem", help="Private key of the certificate."),
    option("--public-url", metavar="URL", help="URL at which a reverse proxy exposes --web."),
)
@add_geometry_argument(keep_going=True, default="demo:small")
@backend_flags
def view(
    load_geometry: GeometryLoader,
    view_keywords: dict[str, Any],
    backend_name: str,
    threads: int | None,
    bookmark: str | None,
    bookmarks: Path | None,
    frames: int | None,
    screenshot: Path | None,
    web_options: dict[str, Any],
    **live_options: Any,
) -> None:
    """Open the window. Without GEOMETRY, show a muon crossing demo:small."""
    validate_output_files(screenshot)
    load_geometry = partial(load_geometry, keep_going=True)
    geometry_source = click.get_current_context().get_parameter_source("geometry")
    is_default_geometry = geometry_source == click.core.ParameterSource.DEFAULT
    has_content = (
        view_keywords.keys() & {"event", "grid"}
        or bookmark is not None
        or any(live_options.values())
    )
    show_window: Callable[..., object] = launch.view
    if (address := web_options.pop("web")) is None:
        _reject_options(web_options, "certificate private_key public_url", "needs --web")
    else:
        show_window = partial(serve_web, address=address, **web_options)
    show_window(
        load_geometry,
        frames=frames,
        screenshot=screenshot,
        bookmark=bookmark,
        bookmarks=bookmarks,
        backend=backend_name,
        threads=threads,
        muon=is_default_geometry and not has_content,
        **live_options,
        **view_keywords,
    )


def _reject_options(options: dict[str, Any], names: str, reason: str) -> None:
    """Raise InputError if any of the space-separated option `names` is set."""
    for name in names.split():
        if options[name] is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


@click.command()
@option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    metavar="F.png",
    help="Image to write, or F.mp4 for a video.",
)
@option(
    "--buffers", type=PATH, metavar="F.npz", help="Also save the rgba, depth and volume arrays."
)
@view_options
@bookmark_option
@bookmark_file_option
@option("--tour", metavar="A,B,C", help="Render a video that visits these bookmarks in order.")
@option("--flight", type=float, metavar="SECONDS", help="Time between tour stops. Default: 2.")
@option("--hold", type=float, metavar="SECONDS", help="Time at each tour stop. Default: 0.5.")
@option("--seconds", type=float, help="Duration of an event's video. Default: 6.")
@option("--during", type=VectorType("FIRST,LAST"), help="Time range of an event's video, in ns.")
@option("--beside", type=PATH, metavar="EVENT", help="Second event, drawn on the right.")
@option("--fps", type=int, metavar="N", help="Video frame rate. Default: 30.")
@add_geometry_argument(keep_going=True)
@backend_options
def render(
    load_geometry: GeometryLoader,
    view_keywords: dict[str, Any],
    backend: Backend,
    output: Path,
    buffers: Path | None,
    bookmark: str | None,
    bookmarks: Path | None,
    tour: str | None,
    beside: Path | None,
    **video_options: Any,
) -> None:
    """Render an image or a video, without a display."""
    validate_output_files(output, buffers)
    mode_options = video_options | {"buffers": buffers, "beside": beside, "bookmark": bookmark}
    options = view_keywords | drop_unset_options(video_options)
    options |= {"bookmarks": bookmarks, "backend": backend}
    if tour is None:
        _reject_options(mode_options, "flight hold", "needs --tour A,B,C")

    if tour is not None:
        excluded = "buffers bookmark beside seconds during"
        _reject_options(mode_options, excluded, "cannot be combined with --tour")
        with open_progress_bar("frames") as progress:
            videos.tour(load_geometry(), tour, output, progress=progress, **options)
    elif output.suffix.lower() in VIDEO_SUFFIXES:
        _reject_options(mode_options, "buffers beside", "cannot be combined with a video output")
        with open_progress_bar("frames") as progress:
            videos.animate(load_geometry(), output, bookmark=bookmark, progress=progress, **options)
    else:
        _reject_options(mode_options, "fps seconds during", "needs a video output: give -o F.mp4")
        get_image_format(output)  # rejects an unknown extension before rendering
        geometry = load_geometry()
        options = merge_bookmark_options(geometry, bookmark, bookmarks, options)
        inputs = list_view_inputs(geometry, bookmark, bookmarks, options)
        check_outputs(output, buffers, inputs=[*inputs, beside])
        image = images.render(geometry, beside=beside, **options)
        save_image(image.rgba, output, image.view)
        if buffers:
            save_arrays(buffers, rgba=image.rgba, depth=image.depth, volume=image.volume)
    log_backend(backend)
