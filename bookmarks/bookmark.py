"""The Bookmark record, and the encoding of its thumbnail."""

import io
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, JpegImagePlugin

from ..engine import InputError, View
from ..engine.core.arrays import Array
from ..engine.core.user_warnings import warn_user
from ..engine.rendering.image_api import validate_samples

THUMBNAIL_SIDE = 160  # pixels, of the longer side when encoding
MAX_THUMBNAIL_SIDE = 1024  # pixels, when decoding


@dataclass(frozen=True)
class Bookmark:
    """A named view.

    Args:
        name: Name, unique within a bookmark file.
        view: The view.
        note: Free text.
        thumbnail: JPEG bytes from `encode_thumbnail`; empty for no thumbnail.
        event: Directory of an event to draw.
        samples: Rays per edge pixel; None for the default.
    """

    name: str
    view: View
    note: str = ""
    thumbnail: bytes = field(default=b"", repr=False)
    event: str | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("a bookmark's name must not be empty")
        if self.samples is not None:
            validate_samples(self.samples)

    def decode_thumbnail(self) -> Array | None:
        """Decode the thumbnail.

        Returns:
            (H, W, 4) uint8 RGBA with row 0 at the top, or None if it is absent or invalid.
        """
        if not self.thumbnail:
            return None
        try:
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(self.thumbnail))
            if max(image.size) > MAX_THUMBNAIL_SIDE:
                raise ValueError(f"its size {image.size} exceeds {MAX_THUMBNAIL_SIDE} pixels")
            return np.array(image.convert("RGBA"))
        except (OSError, SyntaxError, ValueError) as error:
            warn_user(f"cannot decode the thumbnail of '{self.name}': {error}")
            return None


def encode_thumbnail(rgba: Array) -> bytes:
    """Downscale an image and encode it for `Bookmark.thumbnail`.

    Args:
        rgba: (H, W, 4) uint8 image.

    Returns:
        A JPEG whose longer side is at most 160 pixels.
    """
    image = Image.fromarray(rgba).convert("RGB")
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85, optimize=True)
    return jpeg.getvalue()
