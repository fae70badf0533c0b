"""Signatures of progress callbacks. An exception from a callback cancels the operation."""

from collections.abc import Callable
from typing import TypeAlias

ProgressCallback: TypeAlias = Callable[[int, int], None]  # (completed_count, total_count)
# For an operation with several stages: (stage_name, completed_count, total_count).
StageProgressCallback: TypeAlias = Callable[[str, int, int], None]


def ignore_progress(*progress: object) -> None:
    """Do nothing. This is the default for either kind of callback."""
