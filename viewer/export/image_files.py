"""Writes image and array files atomically."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...bookmarks.png_metadata import create_view_metadata
from ...engine import InputError, View
from ...engine.core.arrays import Array
from ...engine.storage.files import write_atomically


def get_image_format(path: Path) -> str:
    """Return Pillow's name for the format that the suffix of `path` selects."""
    Image.preinit()  # registers PNG and JPEG; registering every format is slow
    suffix = path.suffix.lower()
    image_format = Image.EXTENSION.get(suffix) or Image.registered_extensions().get(suffix)
    if image_format not in Image.SAVE:
        raise InputError(f"{path}: an image file needs a suffix such as .png or .jpg")
    return image_format


def save_image(rgba: Array, path: Path, view: View) -> None:
    """Write the (H, W, 4) uint8 `rgba`. A PNG also stores `view`, for `--bookmark` to restore."""
    image_format = get_image_format(path)
    image = Image.fromarray(rgba) if image_format == "PNG" else Image.fromarray(rgba).convert("RGB")
    with warnings.catch_warnings(action="ignore"):
        # Encoded in memory, because Pillow silently truncates a JPEG file on a full disk.
        encoded = io.BytesIO()
        image.save(encoded, image_format, compress_level=3, pnginfo=create_view_metadata(view))
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encoded.getbuffer())


def save_arrays(path: Path, **arrays: Any) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
