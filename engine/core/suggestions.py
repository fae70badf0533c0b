"""Hints for a name that a user mistyped."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_NAME_LENGTH = 200
MAX_LISTED_NAMES = 8


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return a clause that gives the closest of `candidates`, or lists some if none is close."""
    names = {candidate.lower(): candidate for candidate in candidates}
    if matches := get_close_matches(name[:MAX_NAME_LENGTH].lower(), names, 1):
        return f"did you mean '{names[matches[0]]}'?"
    if not names:
        return "the geometry has none"
    listed = ", ".join(list(names.values())[:MAX_LISTED_NAMES])
    return f"the names {'include' if len(names) > MAX_LISTED_NAMES else 'are'} {listed}"
