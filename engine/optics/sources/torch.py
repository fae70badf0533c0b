"""The JSON description of a torch, and its conversion to gensteps."""

import json
import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from ...backends.structs import get_constants
from ...core.arrays import Array, Vector
from ...core.errors import InputError
from ...core.validation import to_string_tuple
from ...events.event import TORCH_TYPE
from ...events.origins import attach_origin
from ...storage.input_files import read_json
from .spectra import Spectrum, read_spectrum
from .torch_text import pack_text

MAX_PHOTONS = 1 << 40  # a hit stores its photon's index in 40 bits
PHOTONS_PER_GENSTEP = 1 << 31
MAX_SOURCE_VALUE = 1e15
MIN_WAVELENGTH_NM = 1e-3
# By shape: the geometric fields that it requires, and those that it also accepts.
SHAPE_FIELDS = {
    "point": (("position",), ()),
    "disc": (("position", "direction", "radius"), ()),
    "cone": (("position", "direction", "half_angle"), ("radius", "distribution")),
    "volume": (("volumes",), ()),
    "surface": (("volumes",), ("half_angle", "distribution", "side")),
}
GEOMETRIC_FIELDS = (
    "position", "direction", "radius", "half_angle", "distribution", "volumes", "side",
)  # fmt: skip
DEFAULT_HALF_ANGLES = {"point": 180.0, "disc": 0.0, "volume": 180.0, "surface": 90.0}


def _is_finite(value: Any) -> bool:
    try:
        return bool((np.abs(value) < MAX_SOURCE_VALUE).all())
    except (TypeError, ValueError):
        return False


class Torch(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """A light source. Its fields are the keys of a torch's JSON. Units are mm, ns and nm.

    Attributes:
        shape: "point" (isotropic), "disc" (a parallel beam), "cone", "volume" or "surface".
        position: The centre of a point, a disc or a cone, in the world frame.
        wavelength: One wavelength, or the two ends of a uniform range.
        spectrum: Instead of `wavelength`: a table or a CSV file of intensities, the name of
            a scintillator, or "scintillation" for the material in which each photon starts.
        count: The number of photons.
        seed: The default random seed.
        time: The time at which all photons start.
        direction: The axis of a disc or a cone.
        radius: The radius of a disc, or of the disc from which a cone emits.
        half_angle: The largest angle, in degrees, to a cone's axis or to a surface's normal.
        distribution: "uniform" in solid angle, or "lambertian", which is a surface's default.
        volumes: One or more globs of the copies whose interiors or surfaces emit uniformly.
        side: The side to which a surface emits: "outward", which is the default, or "inward".
        polarisation: "random", or a vector that is projected across each photon's direction.
    """

    shape: Literal["point", "disc", "cone", "volume", "surface"]
    position: Vector | None = None
    wavelength: float | tuple[float, float] | None = None
    spectrum: Any = None
    count: int | None = None
    seed: int = 0
    time: float = 0.0
    direction: Vector | None = None
    radius: float | None = None
    half_angle: float | None = None
    distribution: Literal["uniform", "lambertian"] | None = None
    volumes: str | tuple[str, ...] | None = None
    side: Literal["outward", "inward"] | None = None
    polarisation: Literal["random"] | Vector = "random"

    def __post_init__(self) -> None:
        for name in ("position", "wavelength", "time", "direction", "radius", "half_angle"):
            value = getattr(self, name)
            if value is not None and not _is_finite(value):
                raise InputError(f"{name} has a value that is not a finite number: {value}")
        if (self.wavelength is None) == (self.spectrum is None):
            raise InputError("exactly one of wavelength and spectrum is required")
        if self.wavelength is not None and np.min(self.wavelength) < MIN_WAVELENGTH_NM:
            raise InputError(f"wavelength must be positive, in nm, got {self.wavelength}")
        if (self.radius or 0) < 0:
            raise InputError(f"radius must not be negative, got {self.radius}")
        self._check_shape_fields()
        angle_limit = 90 if self.is_lambertian or self.shape == "surface" else 180
        if not 0 <= self.max_angle <= angle_limit:
            raise InputError(
                f"half_angle must be from 0 to {angle_limit} degrees, got {self.half_angle}"
            )
        if not isinstance(self.polarisation, str):
            transverse: Any = self.polarisation_vector
            if self.direction is not None:
                transverse = np.cross(transverse, normalize_vector(self.direction))
            if not math.hypot(*transverse) > 1e-5:
                raise InputError(
                    f"polarisation={self.polarisation} is zero, or parallel to "
                    f"direction={self.direction}"
                )

    def _check_shape_fields(self) -> None:
        if self.shape not in SHAPE_FIELDS:
            raise InputError(f"shape must be one of {', '.join(SHAPE_FIELDS)}, got {self.shape!r}")
        required_names, optional_names = SHAPE_FIELDS[self.shape]
        for name in GEOMETRIC_FIELDS:
            value = getattr(self, name)
            is_missing = value is None or (name in ("direction", "volumes") and not any(value))
            if name in required_names and is_missing:
                rule = " that is not zero" if name == "direction" else ""
                noun = "one or more globs in volumes" if name == "volumes" else f"a {name}{rule}"
                raise InputError(f"shape='{self.shape}' needs {noun}, got {name}={value}")
            is_unused = value is None or (name == "radius" and not value)
            if name not in required_names + optional_names and not is_unused:
                shapes = [key for key, names in SHAPE_FIELDS.items() if name in sum(names, ())]
                raise InputError(
                    f"shape='{self.shape}' accepts no {name}, got {name}={value}; "
                    f"it applies to the shapes {', '.join(shapes)}"
                )

    @property
    def globs(self) -> tuple[str, ...]:
        """The globs of `volumes`, which may be none."""
        return to_string_tuple(self.volumes or ())

    @property
    def max_angle(self) -> float:
        """`half_angle`, or the shape's default, in degrees."""
        return DEFAULT_HALF_ANGLES[self.shape] if self.half_angle is None else self.half_angle

    @property
    def is_lambertian(self) -> bool:
        """Whether the intensity is proportional to the cosine of the angle to the axis."""
        is_default = self.shape == "surface" and self.distribution is None
        return is_default or self.distribution == "lambertian"

    @property
    def polarisation_vector(self) -> Array:
        """The (3,) unit polarisation, or zeros for a random one."""
        is_random = isinstance(self.polarisation, str)
        return np.zeros(3) if is_random else normalize_vector(self.polarisation)


TorchLike: TypeAlias = Torch | Mapping[str, Any] | str | PathLike[str]


def normalize_vector(vector: Any) -> Array:
    return np.asarray(np.divide(vector, math.hypot(*vector) or 1.0))


def read_torch(source: TorchLike) -> Torch:
    """Return the validated torch, with an inline spectrum, of a torch, a mapping or a JSON file."""
    if isinstance(source, Torch):
        source = msgspec.structs.asdict(source)
    if isinstance(source, Mapping):
        label, description, directory = "the torch", source, Path()
    else:
        path = Path(source).expanduser()
        label, description, directory = str(source), read_json(path), path.parent
    try:
        fields = {
            key: value if key == "spectrum" else np.asarray(value).tolist()
            for key, value in description.items()
        }
        if fields.get("spectrum") is not None:
            fields["spectrum"] = read_spectrum(fields["spectrum"], directory)
            msgspec.convert(fields["spectrum"], Spectrum)
        return msgspec.convert(fields, Torch, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{label}: {error}") from error


def _create_plain_words(torch: Torch) -> Array:
    """Return (12,) uint32: rows 3 to 5 of the genstep of a point or a disc with a wavelength."""
    min_wavelength, max_wavelength = np.broadcast_to(np.array(torch.wavelength), 2)
    rows = np.zeros((3, 4), np.float32)
    rows[0] = (*torch.polarisation_vector, min_wavelength)
    rows[2, :2] = (torch.radius or 0, max_wavelength)
    words = rows.reshape(-1).view(np.uint32)
    words[-1] = get_constants()["UNIFORM_DISC" if torch.shape == "disc" else "ISOTROPIC_POINT"]
    return words


def create_torch_gensteps(torch: Torch, count: int | None) -> Array:
    """Return (G, 6, 4) gensteps for `count` photons, or by default for `torch.count`.

    `torch` is a result of `read_torch`. If a genstep cannot describe it, the last gensteps have
    no photons, and hold its JSON.
    """
    if count is None:
        count = torch.count
    if count is None or not 0 <= count <= MAX_PHOTONS:
        raise InputError(f"the torch needs a count from 0 to {MAX_PHOTONS:,}, not {count}")
    photon_counts = np.diff([*range(0, count, PHOTONS_PER_GENSTEP), count])
    words = np.zeros((len(photon_counts), 12), np.uint32)
    if torch.shape in ("point", "disc") and torch.spectrum is None:
        words[:] = _create_plain_words(torch)
    else:
        words[:, -1] = get_constants()[
            "SAMPLED_IN_VOLUMES" if torch.globs else "SAMPLED_AT_POSITION"
        ]
        fields = msgspec.to_builtins(msgspec.structs.replace(torch, count=None, seed=0))
        words = np.concatenate([words, pack_text(json.dumps(fields).encode())])
    origin = np.full((len(words), 4), (*(torch.position or (0, 0, 0)), torch.time), np.float64)

    gensteps = np.zeros((len(words), 6, 4), np.float32)
    gensteps[:, 1] = origin
    gensteps[:, 2, :3] = normalize_vector(torch.direction or (0, 0, 1))
    bits = gensteps.view(np.uint32)
    bits[:, 0, 0] = TORCH_TYPE
    bits[: len(photon_counts), 0, 3] = photon_counts
    bits[:, 3:] = words.reshape(-1, 3, 4)
    return attach_origin(gensteps, origin)
