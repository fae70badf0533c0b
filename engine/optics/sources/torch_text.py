"""The JSON of a sampled torch, stored in gensteps so that they alone reproduce an event."""

import numpy as np

from ...backends.structs import get_constants
from ...core.arrays import Array

WORDS_PER_GENSTEP = 11  # rows 3 to 5, without the shape
BYTES_PER_GENSTEP = 4 * WORDS_PER_GENSTEP


def pack_text(text: bytes) -> Array:
    """Return (N, 12) uint32: rows 3 to 5 of the TORCH_TEXT gensteps that hold ASCII `text`."""
    padded_text = text + b" " * (-len(text) % BYTES_PER_GENSTEP)
    words = np.frombuffer(padded_text, np.uint32).reshape(-1, WORDS_PER_GENSTEP)
    return np.pad(words, ((0, 0), (0, 1)), constant_values=get_constants()["TORCH_TEXT"])


def get_torch_shapes(gensteps: Array) -> Array:
    """Return the (G,) TorchShape of each Genstep struct, or 0 if it is not a torch."""
    shapes = gensteps["words"].view(np.int32)[:, 2, 3]
    return np.where(gensteps["kind"] == get_constants()["TORCH"], shapes, 0)


def unpack_texts(gensteps: Array) -> dict[bytes, Array]:
    """Return the indices of the sampled torches among Genstep structs, by their text.

    A torch has the text of the next run of TORCH_TEXT gensteps in its event, or else b"".
    """
    constants = get_constants()
    shapes = get_torch_shapes(gensteps)
    is_text = shapes == constants["TORCH_TEXT"]
    rows = np.flatnonzero((shapes >= constants["SAMPLED_AT_POSITION"]) & ~is_text)
    starts, ends = np.flatnonzero(np.diff(is_text, prepend=False, append=False)).reshape(-1, 2).T
    words = gensteps["words"].view(np.uint32).reshape(-1, WORDS_PER_GENSTEP + 1)
    runs, first_indices = np.unique(np.searchsorted(starts, rows), return_index=True)
    groups: dict[bytes, list[Array]] = {}
    for run, run_rows in zip(runs.tolist(), np.split(rows, first_indices[1:]), strict=False):
        event_index = gensteps["event_index"][run_rows[0]]
        has_text = run < len(starts) and gensteps["event_index"][starts[run]] == event_index
        text = words[starts[run] : ends[run], :-1].tobytes() if has_text else b""
        groups.setdefault(text, []).append(run_rows)
    return {text: np.concatenate(parts) for text, parts in groups.items()}
