"""Storing a View in a PNG text chunk, and reading it back."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from PIL.PngImagePlugin import PngImageFile, PngInfo

from ..engine import InputError, View
from ..engine.rendering.view import MAX_SIDE
from .documents import format_json, parse_document, to_json_value

HEADER = {"format": "rayloupe-view", "version": 1}
CHUNK_KEYWORD = "rayloupe"


@dataclass(frozen=True)
class _ViewDocument:
    view: View


def create_view_metadata(view: View) -> PngInfo:
    """Return the `pnginfo` argument of `Image.save` that embeds `view`."""
    metadata = PngInfo()
    metadata.add_itxt(CHUNK_KEYWORD, format_json(HEADER | to_json_value(_ViewDocument(view))))
    return metadata


def view_in_picture(path: str | PathLike[str]) -> View:
    """Read the view that is embedded in a PNG.

    Args:
        path: A PNG file written by rayloupe.

    Returns:
        The view from which the image was rendered.
    """
    try:
        with PngImageFile(Path(path).expanduser()) as image:
            text = image.info.get(CHUNK_KEYWORD)
            if text is None and max(image.size) <= MAX_SIDE:
                text = image.text.get(CHUNK_KEYWORD)  # some programs move text after the pixels
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read as a PNG: {reason}") from error
    if text is None:
        raise InputError(f"{path}: has no view metadata; another program wrote or re-saved it")
    _, document = parse_document(str(text), _ViewDocument, HEADER, path)
    return document.view
