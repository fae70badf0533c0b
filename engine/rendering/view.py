"""View, the immutable description of an image, and the types of its fields."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias, TypeVar, get_args

from msgspec import Meta

from ..backends.structs import get_constants
from ..core.errors import ArgumentTypeError
from ..core.type_validation import validate_constructor
from ..core.validation import MAX_COORDINATE, check_argument, to_string_tuple
from ..grids.grid import validate_box_corners
from ..grids.loader import GridLike
from .constraints import apply_constraints
from .grid_channel import MAX_DRAWN_VALUE, GridLayer
from .grid_reference import Corners, GridReference, InMemoryGrid, to_grid_reference

T = TypeVar("T")

Shade: TypeAlias = Literal["material", "normal", "depth", "cost"]
Background: TypeAlias = Literal["dark", "light"]
Axis: TypeAlias = Literal["x", "y", "z"]
PhotonStyle: TypeAlias = Literal["tracks", "points"]
ColourBy: TypeAlias = Literal["wavelength", "polarisation", "time", "interaction"]
SensorStyle: TypeAlias = Literal["off", "charge", "time"]
GridAs: TypeAlias = Literal["slice", "surface", "volume"]

AXES: tuple[Axis, ...] = get_args(Axis)
EVENT_FIELDS = ("time", "photons", "trail", "colour_by", "history", "photon", "sensors")
MAX_SIDE = 16384  # pixels
MIN_VECTOR_LENGTH = 1e-30  # a shorter vector has no usable direction

# Constrained types. Each description completes the error message "NAME must be ...".
_MAX_TEXT = f"{MAX_COORDINATE:g}"
_Number: TypeAlias = Annotated[
    float,
    Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE, description=f"a number within +-{_MAX_TEXT}"),
]
_NonNegative: TypeAlias = Annotated[
    float, Meta(ge=0, le=MAX_COORDINATE, description=f"from 0 to {_MAX_TEXT}")
]
_Positive: TypeAlias = Annotated[
    float, Meta(gt=0, le=MAX_COORDINATE, description=f"positive and at most {_MAX_TEXT}")
]
_Index: TypeAlias = Annotated[int, Meta(ge=0, description="an index of 0 or more")]
_Vector: TypeAlias = Annotated[
    tuple[_Number, _Number, _Number], Meta(description=f"3 numbers within +-{_MAX_TEXT}")
]
Cut: TypeAlias = Annotated[
    tuple[_Number, _Number, _Number, _Number], Meta(description=f"4 numbers within +-{_MAX_TEXT}")
]
_Cuts: TypeAlias = Annotated[
    tuple[Cut, ...], Meta(description=f"planes of 4 numbers within +-{_MAX_TEXT}")
]
_Side: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
_Size: TypeAlias = Annotated[
    tuple[_Side, _Side], Meta(description=f"2 integers from 1 to {MAX_SIDE} pixels")
]
_FieldOfView: TypeAlias = Annotated[
    float, Meta(gt=0, lt=180, description="between 0 and 180 degrees")
]
_WedgeSpan: TypeAlias = Annotated[
    float, Meta(gt=0, lt=360, description="between 0 and 360 degrees")
]
_Colour: TypeAlias = Annotated[
    str, Meta(pattern=r"\A#[0-9a-fA-F]{6}\Z", description="of the form #rrggbb")
]
_Opacity: TypeAlias = Annotated[float, Meta(ge=0, le=1, description="from 0 to 1")]
_GridOpacity: TypeAlias = Annotated[float, Meta(gt=0, le=1, description="positive and at most 1")]
_GridValue: TypeAlias = Annotated[
    float,
    Meta(
        ge=-MAX_DRAWN_VALUE,
        le=MAX_DRAWN_VALUE,
        description=f"a number within +-{MAX_DRAWN_VALUE:g}",
    ),
]
_GridRange: TypeAlias = Annotated[
    tuple[_GridValue, _GridValue], Meta(description=f"2 numbers within +-{MAX_DRAWN_VALUE:g}")
]

if TYPE_CHECKING:
    _GridField: TypeAlias = GridReference | None
else:
    _GridField = Any  # msgspec cannot decode a union that includes a custom class


def _check_plane_normal(name: str, plane: Cut) -> None:
    is_valid = math.hypot(*plane[:3]) > MIN_VECTOR_LENGTH
    check_argument(is_valid, f"the normal of {name}", "a nonzero vector", plane[:3])


def _convert_to_dataclass(cls: type[T], value: Any) -> T:
    """Return `value` as a `cls`, given an instance or a dictionary or sequence of its fields."""
    if isinstance(value, cls):
        return value
    try:
        return cls(**value) if isinstance(value, dict) else cls(*value)
    except TypeError as error:
        raise ArgumentTypeError(f"{value} is not a {cls.__name__}: {error}") from error


@validate_constructor()
@dataclass(frozen=True)
class Style:
    """The appearance of the volumes that a glob matches. A field that is None has no effect.

    Args:
        glob: Pattern that selects volumes by name, material or path.
        colour: Colour as "#rrggbb".
        opacity: From 0 (transparent) to 1 (opaque).
        visible: Whether the volumes are drawn.
    """

    glob: str
    colour: _Colour | None = None
    opacity: _Opacity | None = None
    visible: bool | None = None

    def __post_init__(self) -> None:
        apply_constraints(self)
        if self.colour is not None:
            object.__setattr__(self, "colour", self.colour.lower())


@validate_constructor()
@dataclass(frozen=True)
class Box:
    """A section that clips the geometry to an axis-aligned box.

    Args:
        low: Lower corner (x, y, z) in mm.
        high: Upper corner (x, y, z) in mm.
        remove: Whether to remove the inside of the box instead of the outside.
    """

    low: _Vector
    high: _Vector
    remove: bool = False

    def __post_init__(self) -> None:
        apply_constraints(self, "box.")
        is_ordered = all(low < high for low, high in zip(self.low, self.high, strict=True))
        check_argument(is_ordered, "box.high", f"above {self.low} on each axis", self.high)


@validate_constructor()
@dataclass(frozen=True)
class Wedge:
    """A section that removes phi from `start` to `start + span`.

    Phi increases from x to y about z, from y to z about x, and from z to x about y.

    Args:
        start: First angle in degrees.
        span: Opening angle in degrees, between 0 and 360.
        axis: Axis about which phi is measured.
        centre: A point (x, y, z) on the axis, in mm.
    """

    start: _Number = 0.0
    span: _WedgeSpan = 90.0
    axis: Axis = "z"
    centre: _Vector = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        apply_constraints(self, "wedge.")


@validate_constructor(
    # These arguments are converted to the type of their field.
    styles=Sequence[Style | Mapping[str, Any] | Sequence[Any]],
    box=Box | Mapping[str, Any] | Sequence[Any] | None,
    wedge=Wedge | Mapping[str, Any] | Sequence[Any] | None,
    grid=GridLike | InMemoryGrid | None,
    grid_box=Any,
)
@dataclass(frozen=True, kw_only=True)
class View:
    """An immutable description of an image. Lengths are in mm, in the world frame.

    Fields left as None are computed from the geometry. Without `eye`, the detector or `target` is
    framed and, unless a section is specified, cut open if it is closed.

    Args:
        size: Image (width, height) in pixels.
        eye: Camera position (x, y, z).
        look: Look-at point (x, y, z).
        up: Direction (x, y, z) that points upwards in the image.
        fov: Vertical field of view in degrees.
        near: Distance from the eye at which each ray starts.
        ortho: Image height in mm for an orthographic projection; None for perspective.
        target: Path of the placement to frame.
        hide: Globs of volumes to hide.
        show: Globs of volumes to show.
        isolate: If not empty, only the volumes that match these globs are drawn.
        styles: Styles, each overriding the earlier ones and `hide`, `show` and `isolate`.
        selected: Path of a placement to outline, with its descendants.
        cuts: Clip planes. Each (nx, ny, nz, d) removes the points where dot(n, x) > d.
        box: Box section.
        wedge: Wedge section.
        slice: Whether to draw only the plane through `look` that faces the eye.
        axes: Whether a slice has axes, a scale bar and a legend.
        overlaps: Whether overlaps are painted on caps and slices.
        shade: Quantity that colours the surfaces.
        edges: Whether silhouettes and creases are outlined.
        occlusion: Whether ambient occlusion is applied.
        background: Colour theme.
        gizmo: Whether the orientation of the world axes is drawn in a corner.
        time: Time in ns up to which an event is drawn; None for the whole event.
        photons: How photons are drawn. "points" requires `time`.
        trail: Duration in ns of the track segment drawn behind each point.
        colour_by: Quantity that colours the photons.
        history: Pattern that a photon's history must match for it to be drawn.
        photon: Index of a photon whose whole track is highlighted.
        sensors: Quantity that colours the sensors that were hit.
        grid: Voxel grid to draw: a path, a Grid or an (NX, NY, NZ) array.
        grid_box: Low and high corners of the grid. Required for a plain array.
        grid_sensor: Index of one sensor of a light map; None for all sensors together.
        grid_layer: Array of the grid to draw.
        grid_as: Whether the grid is drawn as a slice, an isosurface or a translucent volume.
        grid_plane: Slice plane (nx, ny, nz, d), where dot(n, x) = d. The default is the first cut
            that intersects the grid, or else a plane through the grid's centre.
        grid_level: Value of the isosurface. The default is the middle of the colour scale.
        grid_opacity: Opacity of a slice or an isosurface, above 0 and at most 1.
        grid_density: Optical depth of a volume's longest side, at the top of the colour scale.
        grid_range: (bottom, top) of the colour scale. The default is the range of the values.
        grid_log: Whether the colour scale is logarithmic.
        grid_smooth: Whether to interpolate between voxels. An isosurface always does.
        grid_cut: Whether sections clip the grid too.
        grid_bar: Whether the colour bar is drawn.
        grid_label: Title of the colour bar. The default is the grid's quantity and unit.
    """

    size: _Size = (1280, 720)
    eye: _Vector | None = None
    look: _Vector | None = None
    up: _Vector | None = None
    fov: _FieldOfView = 45.0
    near: _NonNegative = 0.0
    ortho: _Positive | None = None
    target: str | None = None
    hide: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    isolate: tuple[str, ...] = ()
    styles: tuple[Style, ...] = ()
    selected: str | None = None
    cuts: _Cuts | None = None
    box: Box | None = None
    wedge: Wedge | None = None
    slice: bool = False
    axes: bool = True
    overlaps: bool = True
    shade: Shade = "material"
    edges: bool = False
    occlusion: bool = False
    background: Background = "dark"
    gizmo: bool = False
    time: float | None = None
    photons: PhotonStyle = "tracks"
    trail: _NonNegative = 0.0
    colour_by: ColourBy = "wavelength"
    history: str = ""
    photon: _Index | None = None
    sensors: SensorStyle = "off"
    grid: _GridField = None
    grid_box: Corners | None = None
    grid_sensor: _Index | None = None
    grid_layer: GridLayer = "value"
    grid_as: GridAs = "slice"
    grid_plane: Cut | None = None
    grid_level: _GridValue | None = None
    grid_opacity: _GridOpacity = 1.0
    grid_density: _Positive = 4.0
    grid_range: _GridRange | None = None
    grid_log: bool = False
    grid_smooth: bool = False
    grid_cut: bool = True
    grid_bar: bool = True
    grid_label: str = ""

    def __post_init__(self) -> None:
        apply_constraints(self)
        self._convert_fields()
        self._check_geometric_fields()
        self._check_grid_range()
        check_argument(
            self.time is None or not math.isnan(self.time), "time", "a number", self.time
        )

    def _set_field(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _convert_fields(self) -> None:
        """Convert the fields that accept several forms to the form that is stored."""
        for name in ("hide", "show", "isolate"):
            self._set_field(name, to_string_tuple(getattr(self, name)))
        styles = tuple(_convert_to_dataclass(Style, style) for style in self.styles)
        self._set_field("styles", styles)
        if self.box is not None:
            self._set_field("box", _convert_to_dataclass(Box, self.box))
        if self.wedge is not None:
            self._set_field("wedge", _convert_to_dataclass(Wedge, self.wedge))
        self._set_field("grid", to_grid_reference(self.grid))
        if self.grid_box is not None:
            self._set_field("grid_box", validate_box_corners(self.grid_box))

    def _check_geometric_fields(self) -> None:
        if self.up is not None:
            is_nonzero = math.hypot(*self.up) > MIN_VECTOR_LENGTH
            check_argument(is_nonzero, "up", "a nonzero vector", self.up)
        if self.eye is not None and self.look is not None:
            is_distinct = math.dist(self.eye, self.look) > MIN_VECTOR_LENGTH
            check_argument(is_distinct, "look", "different from eye", self.look)
        if self.cuts:
            count, max_count = len(self.cuts), get_constants()["MAX_CUTS"]
            check_argument(count <= max_count, "cuts", f"at most {max_count} planes", count)
            for cut in self.cuts:
                _check_plane_normal("a cut", cut)
        if self.grid_plane is not None:
            _check_plane_normal("grid_plane", self.grid_plane)

    def _check_grid_range(self) -> None:
        if self.grid_range is None:
            return
        bottom, top = self.grid_range
        check_argument(bottom < top, "grid_range", "increasing", self.grid_range)
        if self.grid_log:
            check_argument(bottom > 0, "grid_range", "above 0 if grid_log is set", self.grid_range)

    @property
    def without_event(self) -> Self:
        """This view with the fields that only affect an event reset to their defaults."""
        return self.but(**{name: getattr(View, name) for name in EVENT_FIELDS})

    @property
    def frustum_slope(self) -> float:
        """The height of a perspective image per unit of depth."""
        return 2 * math.tan(math.radians(self.fov) / 2)

    @property
    def draws_grid(self) -> bool:
        """Whether the view has a grid, and a mode that shows it."""
        return self.grid is not None and (self.slice or self.shade == "material")

    @property
    def is_translucent(self) -> bool:
        """Whether a ray may continue through a surface that it hits."""
        opacities = [style.opacity for style in self.styles if style.opacity is not None]
        if self.grid is not None:
            opacities.append(0 if self.grid_as == "volume" else self.grid_opacity)
        return self.shade == "material" and not self.slice and min(opacities, default=1) < 1

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields replaced.

        Args:
            **changes: New values, by field name.

        Returns:
            The validated copy.
        """
        # This runs several times per frame, so only the changed fields are converted.
        converted = vars(View(**changes))
        view = copy(self)
        vars(view).update((name, converted[name]) for name in changes)
        view._check_geometric_fields()
        view._check_grid_range()
        return view
