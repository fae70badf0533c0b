"""The options that select a run's physics: WLS time profiles and re-emission."""

from os import PathLike
from pathlib import Path
from typing import Any

from ..core.validation import validate_choice
from ..events.event import SUMMARY_FILE
from ..storage.input_files import read_json
from .model import OpticalModel

# The index of each is its bit mask of fixed delays: 1 for WLS, 2 for WLS2.
WLS_DELAYS = ("exponential", "delta,exponential", "exponential,delta", "delta")
WLS_DELAY_ALIASES = {"exponential,exponential": "exponential", "delta,delta": "delta"}


def parse_wls_delay(wls_delay: str) -> int:
    """Return the bit mask for one time profile, or for those of WLS and WLS2 joined by a comma."""
    name = WLS_DELAY_ALIASES.get(str(wls_delay), wls_delay)
    return WLS_DELAYS.index(validate_choice("the WLS delay", name, *WLS_DELAYS))


def format_wls_delay(mask: int) -> str:
    return WLS_DELAYS[mask]


def find_wls_delay(gensteps: Any) -> str | None:
    """Return the time profile stored with an event's genstep.npy, if any."""
    if isinstance(gensteps, str | PathLike) and Path(gensteps).name == "genstep.npy":
        path = Path(gensteps).expanduser().with_name(SUMMARY_FILE)
        wls_delay = read_json(path).get("wls_delay") if path.is_file() else None
        if wls_delay is not None:
            return str(wls_delay)
    return None


def applies_reemission(optics: OpticalModel) -> bool:
    """Return whether re-emission is enabled and any material in use has it."""
    # Invalid re-emission properties leave no table, but a run must still raise their error.
    may_reemit = (optics.materials["reemission"]["guide"] >= 0) | (optics.materials["error"] > 0)
    return optics.is_reemission_enabled and bool(may_reemit.any())
