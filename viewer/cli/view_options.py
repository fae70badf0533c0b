"""The options that describe a view, which `view`, `render` and `bookmark add` share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click
from click import option
from PIL import ImageColor

from ...engine import InputError
from ...engine.core.arrays import to_vector
from ...engine.rendering.grid_channel import GridLayer
from ...engine.rendering.loss_styles import create_loss_styles
from ...engine.rendering.view import (
    Axis,
    Background,
    Box,
    ColourBy,
    GridAs,
    PhotonStyle,
    SensorStyle,
    Shade,
    Style,
    Wedge,
)
from .options import Decorator, combine_options, drop_unset_options, group_options
from .parameter_types import CORNERS, PATH, PLANE, POINT, VectorType


class _StyleType(click.ParamType):  # type: ignore[type-arg]
    """GLOB=VALUE, converted to a Style with one field set."""

    def __init__(self, field: str, value_metavar: str, parse: Callable[[str], Any]) -> None:
        self.name = f"GLOB={value_metavar}"
        self._field = field
        self._parse = parse

    def convert(self, value: str, param: Any, ctx: Any) -> Style:
        glob, _, field_text = value.rpartition("=")
        with suppress(ValueError):
            if glob:
                return Style(glob, **{self._field: self._parse(field_text.strip())})
        raise click.BadParameter(f"it must be {self.name}, not '{value}'", ctx, param)


def _parse_colour(name: str) -> str:
    """Return a CSS colour as #rrggbb."""
    return "#" + bytes(ImageColor.getrgb(name)[:3]).hex()


def _create_switch(name: str, help: str) -> Decorator:
    """Return a --name/--no-name option. If it is unset, a bookmark's value applies."""
    return option(f"--{name}/--no-{name}", default=None, help=help)


def _create_choice(*flags: str, literal: Any, help: str) -> Decorator:
    """Return an option whose choices are the values of the Literal type `literal`."""
    return option(*flags, type=click.Choice(get_args(literal), case_sensitive=False), help=help)


def _create_view_keywords(
    *,
    no_cut: bool,
    colours: tuple[Style, ...],
    opacities: tuple[Style, ...],
    losses: Path | None,
    box: tuple[float, ...] | None,
    remove_box: tuple[float, ...] | None,
    wedge: tuple[float, float] | None,
    wedge_axis: Axis | None,
    **keywords: Any,
) -> dict[str, Any]:
    """Return the options that the user set, as keyword arguments of `render`."""
    if box and remove_box:
        raise InputError("give --box or --remove-box, not both")
    if wedge_axis and not wedge:
        raise InputError("--wedge-axis needs --wedge")
    if corners := box or remove_box:
        keywords["box"] = Box(to_vector(corners[:3]), to_vector(corners[3:]), remove=not box)
    keywords["wedge"] = wedge and Wedge(*wedge, wedge_axis or "z")
    keywords["styles"] = (create_loss_styles(losses) if losses else ()) + colours + opacities
    return ({"cuts": ()} if no_cut else {}) | drop_unset_options(keywords)


_camera_options = combine_options(
    option("--size", type=VectorType("WxH"), help="Image size in pixels. Default: 1280x720."),
    option("--eye", type=POINT, help="Camera position. Disables automatic framing and cuts."),
    option("--look", type=POINT, help="Point at the centre of the image."),
    option("--up", type=POINT, help="Up vector. Default: +z for a tank of liquid, otherwise +y."),
    option("--fov", type=float, metavar="DEG", help="Vertical field of view. Default: 45."),
    option("--near", type=float, metavar="MM", help="Distance along each ray at which it starts."),
    option("--ortho", type=float, metavar="HEIGHT_MM", help="Orthographic view of this height."),
    option("--target", metavar="PATH", help="Placement to frame."),
)
_volume_options = combine_options(
    option("--hide", multiple=True, metavar="GLOB", help="Hide by volume, material or path."),
    option(
        "--show", multiple=True, metavar="GLOB", help="Show volumes. The more specific glob wins."
    ),
    option(
        "--isolate", multiple=True, metavar="GLOB", help="Draw only these; PATH/** is a subtree."
    ),
    option(
        "--colour",
        "--color",
        "colours",
        multiple=True,
        type=_StyleType("colour", "COLOUR", _parse_colour),
        help="Colour of the matching volumes: a name or #rrggbb.",
    ),
    option(
        "--opacity",
        "opacities",
        multiple=True,
        type=_StyleType("opacity", "0..1", float),
        help="Opacity of the matching volumes.",
    ),
    option(
        "--colour-losses",
        "--color-losses",
        "losses",
        type=PATH,
        metavar="EVENT",
        help="Colour the volumes by the photons that they absorbed in this event.",
    ),
    option("--select", "selected", metavar="PATH", help="Placement to outline."),
)
_section_options = combine_options(
    option("--cut", "cuts", multiple=True, type=PLANE, help="Remove the half-space n.x > D."),
    option("--no-cut", is_flag=True, help="Disable the automatic cut."),
    option("--box", type=CORNERS, help="Keep only the inside of this box."),
    option("--remove-box", type=CORNERS, help="Remove the inside of this box."),
    option("--wedge", type=VectorType("START,SPAN"), help="Remove this range of phi, in degrees."),
    _create_choice("--wedge-axis", literal=Axis, help="Axis of the wedge. Default: z."),
    _create_switch("slice", "Draw only the plane through --look that faces the camera."),
    _create_switch("axes", "Draw a slice's axes, scale bar and legend. Default: on."),
    _create_switch("overlaps", "Highlight overlaps on caps and slices. Default: on."),
)
_shading_options = combine_options(
    _create_switch("edges", "Draw silhouettes, creases and volume boundaries."),
    _create_switch("occlusion", "Apply ambient occlusion."),
    _create_switch("gizmo", "Draw the world's axes in a corner."),
    _create_choice("--background", literal=Background, help="Background theme. Default: dark."),
    _create_choice("--shade", literal=Shade, help="Shading mode. Default: material."),
    option("--samples", type=int, metavar="N", help="Rays per edge pixel. Default: 8."),
)
_grid_options = combine_options(
    option("--grid", metavar="F.h5", help="Light map, score or 3-D .npy file to draw."),
    option("--grid-box", type=CORNERS, help="Bounds of the grid. Required for a plain .npy file."),
    option("--grid-sensor", type=int, metavar="INDEX", help="Draw this sensor's map only."),
    _create_choice("--grid-layer", literal=GridLayer, help="Array to draw. Default: value."),
    _create_choice("--grid-as", literal=GridAs, help="Grid drawing mode. Default: slice."),
    option("--grid-plane", type=PLANE, help="Plane of the grid's slice: n.x = D."),
    option("--grid-level", type=float, metavar="VALUE", help="Value of the isosurface."),
    option(
        "--grid-opacity", type=float, metavar="0..1", help="Opacity of the slice or isosurface."
    ),
    option("--grid-density", type=float, help="Optical depth of --grid-as volume. Default: 4."),
    option(
        "--grid-range",
        type=VectorType("LOW,HIGH"),
        help="Range of the colour scale. Default: that of the values.",
    ),
    option("--grid-label", metavar="TEXT", help="Title of the colour bar."),
    _create_switch("grid-log", "Use a logarithmic colour scale."),
    _create_switch("grid-smooth", "Interpolate between voxels."),
    _create_switch("grid-cut", "Apply sections to the grid. Default: on."),
    _create_switch("grid-bar", "Draw the colour bar. Default: on."),
)
_event_options = combine_options(
    option(
        "--event", type=PATH, metavar="EVENT", help="Event whose tracks, gensteps and hits to draw."
    ),
    option("--time", type=float, metavar="NS", help="Draw the event up to this time."),
    _create_choice(
        "--photons", literal=PhotonStyle, help="Photon style; points need --time. Default: tracks."
    ),
    option("--trail", type=float, metavar="NS", help="Length of the trail behind each point."),
    _create_choice(
        "--colour-by",
        "--color-by",
        literal=ColourBy,
        help="Quantity that colours photons. Default: wavelength.",
    ),
    option("--history", metavar="PATTERN", help="Draw only matching histories, such as '*SC*SD'."),
    option(
        "--photon", type=int, metavar="ROW", help="Highlight the track in this row of record.npy."
    ),
    _create_choice(
        "--sensors", literal=SensorStyle, help="Quantity that colours hit sensors. Default: off."
    ),
)
view_options = group_options(
    "view_keywords",
    _create_view_keywords,
    _camera_options,
    _volume_options,
    _section_options,
    _shading_options,
    _grid_options,
    _event_options,
)
