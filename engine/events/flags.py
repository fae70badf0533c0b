"""The encoding of a photon's history: up to 32 flags of one nibble each, in two 64-bit words."""

import numpy as np

from ..backends.structs import get_constants
from ..core.arrays import Array

FLAGS = ("CK", "SI", "TO", "AB", "RE", "SC", "SD", "SA", "DR", "SR", "BR", "BT", "NA", "MI")
# Each of these maps a nibble to its flag. Opticks renumbered its flags in June 2025.
FLAG_NAMES = {get_constants()[flag]: flag for flag in FLAGS}
_COMMON_FLAG_NAMES = {get_constants()[flag]: flag for flag in FLAGS[:12]}
OPTICKS_FLAG_NAMES = _COMMON_FLAG_NAMES | {13: "NA", 14: "EC", 15: "EX"}
OLD_OPTICKS_FLAG_NAMES = _COMMON_FLAG_NAMES | {3: "MI", 13: "TO", 14: "NA", 15: "EX"}
OLD_OPTICKS_TORCH_NIBBLE = 13
NIBBLE_MASK = np.uint64(15)


def get_opticks_flag_names(words: Array) -> dict[int, str]:
    """Return the flag of each nibble for the Opticks version that wrote `words`, uint64 (N, 2)."""
    first_nibbles = words[:, 0] & NIBBLE_MASK
    is_old_version = (first_nibbles == OLD_OPTICKS_TORCH_NIBBLE).any()
    return OLD_OPTICKS_FLAG_NAMES if is_old_version else OPTICKS_FLAG_NAMES


def format_histories(words: Array, names: dict[int, str]) -> list[str]:
    """Return each row of `words`, uint64 (N, 2), as text such as "TO BT SD".

    `names` maps a nibble to its flag.
    """
    nibbles = words[:, :, None] >> np.arange(0, 64, 4, dtype=np.uint64) & NIBBLE_MASK
    labels = np.array(
        [f"{names.get(nibble, '??')} " if nibble else "" for nibble in range(16)], "S3"
    )
    rows = labels[nibbles.reshape(-1, 32)].view("S96").ravel()
    return [row.replace(b"\0", b"").decode().rstrip() for row in rows.tolist()]
