"""Warnings that are attributed to the user's call, at any depth of the call stack."""

import inspect
import warnings


def warn_user(message: str) -> None:
    """Issue `message` as a UserWarning, located at the nearest caller outside rayloupe."""
    stack_level = 1
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("rayloupe."):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, stacklevel=stack_level)
