"""Named views, the files that store them, and camera interpolation between them."""

from ..engine.core.type_validation import validate_exported_functions, validate_methods
from .bookmark import Bookmark, encode_thumbnail
from .commands import add_bookmark, list_bookmarks, remove_bookmark
from .file import BookmarkFile
from .flights import Flight
from .locations import bookmarks_for
from .png_metadata import view_in_picture
from .resolution import recall, remove_missing_references

__all__ = [
    "Bookmark",
    "BookmarkFile",
    "Flight",
    "add_bookmark",
    "bookmarks_for",
    "encode_thumbnail",
    "list_bookmarks",
    "recall",
    "remove_bookmark",
    "remove_missing_references",
    "view_in_picture",
]

validate_exported_functions(globals())
validate_methods(Bookmark, BookmarkFile, Flight)
