"""The division of an image into tiles for threads, and into the beams of cuda/render/beams.cu."""

import itertools
from functools import lru_cache

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants
from .film import Film

MIN_BEAM_SHIFT = 4  # log2 of the side in pixels; a narrower beam costs more than it saves
MAX_BEAM_COUNT = 8192
WARP_SIZE = 32  # the GPU threads that build one beam


def get_thread_range(width: int, rows: range, backend: Backend) -> tuple[int, int]:
    """Return the first and end kernel indices of the tiles that cover `rows`."""
    constants = get_constants()
    tile_width, tile_height = constants["TILE_WIDTH"], constants["TILE_HEIGHT"]
    indices_per_tile = tile_width * tile_height if backend.on_gpu else 1
    indices_per_tile_row = -(-width // tile_width) * indices_per_tile
    first_tile_row = rows.start // tile_height
    end_tile_row = -(-rows.stop // tile_height)
    return first_tile_row * indices_per_tile_row, end_tile_row * indices_per_tile_row


@lru_cache
def _divide_into_beams(width: int, height: int) -> tuple[int, int, int]:
    """Return the size_shift and column_count of a BeamGrid, and its number of beams."""
    for shift in itertools.count(MIN_BEAM_SHIFT):
        column_count, row_count = -(-width >> shift), -(-height >> shift)
        if column_count * row_count <= MAX_BEAM_COUNT:
            break
    return shift, column_count, column_count * row_count


def attach_beams(
    params: KernelArguments, film: Film, size: tuple[int, int], rows: range, backend: Backend
) -> tuple[int, int]:
    """Set the BeamGrid of `params`, and return the first and end kernel indices for `rows`."""
    shift, column_count, beam_count = _divide_into_beams(*size)
    grid = params["beam_grid"]
    grid["beams"] = film.get_beams(beam_count)
    grid["size_shift"] = shift
    grid["column_count"] = column_count
    indices_per_row = column_count * (WARP_SIZE if backend.on_gpu else 1)
    return (rows.start >> shift) * indices_per_row, -(-rows.stop >> shift) * indices_per_row
