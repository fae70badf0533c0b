"""Reading and validating gensteps in Opticks's layout, which docs/formats.md specifies."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...backends.structs import get_constants
from ...core.arrays import Array, to_host_array
from ...core.errors import InputError
from ...events.event import CERENKOV_TYPE, SCINTILLATION_TYPE, TORCH_TYPE, count_photons
from ...events.origins import attach_origin, get_origin_path
from ...storage.input_files import read_npy
from .components import RETIRED_SCINTILLATION_TYPE
from .input_rows import NOT_FINITE_MESSAGE, InputRows
from .torch import MAX_PHOTONS, MAX_SOURCE_VALUE, MIN_WAVELENGTH_NM

MODIFIED_CERENKOV_TYPE = 18  # Opticks's G4Cerenkov_modified
# The GenstepKind enumerator for each of Opticks's genstep types.
KIND_BY_TYPE = {
    TORCH_TYPE: "TORCH",
    CERENKOV_TYPE: "CERENKOV",
    MODIFIED_CERENKOV_TYPE: "CERENKOV",
    SCINTILLATION_TYPE: "SCINTILLATION",
    RETIRED_SCINTILLATION_TYPE: "SCINTILLATION",
}
BEAM_SHAPES = ("DISC", "LINE", "PENCIL", "UNIFORM_DISC")
OTHER_SHAPES = (
    "CIRCLE", "RECTANGLE", "MARSAGLIA_SPHERE", "SPHERE", "ISOTROPIC_POINT", "SAMPLED_AT_POSITION",
    "SAMPLED_IN_VOLUMES",
)  # fmt: skip
# The indices, among a genstep's 24 words, of those that each kind reads as floats.
FLOAT_WORDS = {
    "TORCH": np.r_[4:11, 12:22],
    "CERENKOV": np.r_[4:12, 15:24],
    "SCINTILLATION": np.r_[4:12, 13, 15, 20, 21],
}


def _is_any_of(values: Array, candidates: Iterable[int]) -> Array:
    """Return `np.isin(values, candidates)` without its overhead, which small events notice."""
    mask = np.zeros(len(values), bool)
    for candidate in candidates:
        mask |= values == candidate
    return mask


def _validate_origin(origin: Any, gensteps: Array, label: str) -> Array:
    rule = f"{label} must be numbers of shape ({len(gensteps)}, 4): each genstep's x, y, z, t"
    try:
        array = np.asarray(to_host_array(origin))
    except ValueError as error:
        raise InputError(f"{rule}: {error}") from error
    if array.shape != (len(gensteps), 4) or array.dtype.kind not in "fiu":
        raise InputError(f"{rule}, not {array.dtype} {array.shape}")
    with np.errstate(over="ignore"):
        differs = (array.astype(np.float32) != gensteps[:, 1]) & ~np.isnan(gensteps[:, 1])
    if differs.any():
        row = int(differs.any(axis=1).argmax())
        raise InputError(
            f"{label}: row {row}, {array[row].tolist()}, does not round to the position and time "
            f"of genstep {row}, {gensteps[row, 1].tolist()}. Update or remove it"
        )
    return array.astype(np.float64, copy=False)


def find_origin_file(gensteps: Any) -> Path | None:
    """Return the file of float64 origins beside `gensteps`, if that is a path and both exist."""
    if not (isinstance(gensteps, str | PathLike) and Path(gensteps).expanduser().is_file()):
        return None
    path = get_origin_path(Path(gensteps).expanduser())
    return path if path.is_file() else None


def _read_gensteps(source: Any, origin: Any) -> InputRows:
    rows = InputRows(to_host_array(source), "genstep", (6, 4))
    if rows.array.dtype.str[1:] != "f4":
        raise InputError(
            f"{rows.label}s must be float32, with integers as raw bits, not {rows.array.dtype}"
        )
    rows.array = np.ascontiguousarray(rows.array, np.float32)
    if origin is None:
        origin = find_origin_file(source)
    if isinstance(origin, str | PathLike):
        origin = _validate_origin(read_npy(Path(origin).expanduser()), rows.array, str(origin))
    elif origin is not None:
        origin = _validate_origin(origin, rows.array, "genstep_origin")
    else:
        origin = getattr(source, "origin", None)
    if origin is not None:
        rows.array = attach_origin(rows.array, origin)
    return rows


def to_float32_gensteps(source: Any, origin: Any = None) -> Array:
    """Return what `validate_gensteps` does, validating only the shapes, dtype and origin."""
    gensteps: Array = _read_gensteps(source, origin).array
    return gensteps


def validate_gensteps(source: Any, origin: Any = None) -> Array:
    """Return gensteps as a float32 (G, 6, 4) host array, with any origin attached.

    Args:
        source: The gensteps, or the path of a .npy file.
        origin: (G, 4) float64 x, y, z in mm and t in ns, or the path of a .npy file. By default it
            is the origin stored beside `source` or attached to it.
    """
    rows = _read_gensteps(source, origin)
    gensteps: Array = rows.array
    words = np.asarray(gensteps).reshape(-1, 24).T
    types, photon_counts = words.view(np.uint32)[[0, 3]]
    known_types = ", ".join(f"{number} ({kind.lower()})" for number, kind in KIND_BY_TYPE.items())
    rows.check_rows(
        _is_any_of(types, KIND_BY_TYPE), f"its type must be the raw bits of one of {known_types}"
    )
    if count_photons(gensteps) > MAX_PHOTONS:
        raise InputError(f"{rows.label}s must generate at most {MAX_PHOTONS:,} photons in total")

    # A genstep without photons is never read, so its values are not validated.
    is_finite = np.abs(words) < MAX_SOURCE_VALUE
    kind_masks = {}
    for kind, float_words in FLOAT_WORDS.items():
        kind_types = [number for number, name in KIND_BY_TYPE.items() if name == kind]
        kind_masks[kind] = _is_any_of(types, kind_types) & (photon_counts > 0)
        rows.check_rows(~kind_masks[kind] | is_finite[float_words].all(axis=0), NOT_FINITE_MESSAGE)
    _check_value_ranges(rows, words, *kind_masks.values())
    return gensteps


def _check_value_ranges(
    rows: InputRows, words: Array, is_torch: Array, is_cerenkov: Array, is_scintillation: Array
) -> None:
    """`words` is (24, G), and each mask is (G,)."""

    def check_subset(mask: Array, is_valid: Any, problem: str) -> None:
        rows.check_rows(~mask | is_valid, problem)

    shapes = words[23].view(np.uint32).copy()  # contiguous, for repeated comparison
    is_beam = _is_any_of(shapes, [get_constants()[name] for name in BEAM_SHAPES])
    is_other_shape = _is_any_of(shapes, [get_constants()[name] for name in OTHER_SHAPES])
    check_subset(
        is_torch, is_beam | is_other_shape, "its torch shape must be the raw bits of 1 to 7"
    )
    has_direction = np.abs(words[8:11]).max(axis=0) > 1e-15
    check_subset(is_cerenkov | (is_torch & is_beam), has_direction, "its direction is zero")

    length, speed = words[11], words[15]
    check_subset(
        is_cerenkov | is_scintillation,
        (length == 0) | ((length > 0) & (speed > 0)),
        "its length and speed must be positive",
    )
    inverse_beta, max_sine_squared, end_speed = words[16], words[20], words[23]
    check_subset(
        is_cerenkov,
        (inverse_beta > 0) & (max_sine_squared > 0) & (end_speed >= 0),
        "1/beta and maxSin2 must be positive",
    )
    has_wavelengths = (words[17:19] > MIN_WAVELENGTH_NM).all(axis=0)
    check_subset(is_cerenkov, has_wavelengths, "its wavelengths must be positive, in nm")
    decay_time = words[20]
    check_subset(is_scintillation, decay_time >= 0, "its decay time must not be negative")
