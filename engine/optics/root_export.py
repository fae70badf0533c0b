"""An event's hits, sensors and losses as the TTrees of a ROOT file."""

from collections.abc import Callable, Iterator
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec

from ..events.event import Event, EventLike, load_event
from ..readers.loader import GeometryLike
from ..storage.root_files import (
    ROWS_PER_BASKET,
    Columns,
    check_root_output,
    is_root_path,
    open_root_writer,
)
from .sensor_table import tabulate_sensors

P = ParamSpec("P")

EVENT_SUFFIX = ".event"


def _iterate_hit_columns(event: Event) -> Iterator[Columns]:
    if "merge_window" in event.summary:
        yield {name: item for name, item in event.hits.columns.items() if name != "sensor_path"}
        return
    for start in range(0, max(len(event.hit), 1), ROWS_PER_BASKET):
        yield event.get_hit_columns(slice(start, start + ROWS_PER_BASKET))


def save_root(
    event: EventLike,
    output: str | PathLike[str],
    *,
    geometry: GeometryLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write an event as a ROOT file with the TTrees `hits`, `sensors` and `losses`.

    A tree is omitted if the event has no data for it.

    Args:
        event: An event, or its directory.
        output: The path of the file.
        geometry: The event's geometry, which the tree `sensors` needs.
        overwrite: Whether to replace a ROOT file that rayloupe wrote.
    """
    path = Path(output).expanduser()
    check_root_output(path, overwrite=overwrite)
    event = load_event(event)
    with open_root_writer(path, event.summary) as writer:
        if "time_bins" not in event.summary:
            writer.write_tree("hits", _iterate_hit_columns(event))
        if geometry is not None:
            writer.write_tree("sensors", [tabulate_sensors(geometry, event).columns])
        if "losses" in event.summary:
            writer.write_tree("losses", [event.losses.columns])


def accept_root_output(run_event: Callable[P, Event]) -> Callable[P, Event]:
    """Let `run_event` take the output F.root: it writes the directory F.event, and then F.root."""

    @wraps(run_event)
    def run_to_output(*args: P.args, **kwargs: P.kwargs) -> Event:
        keywords: dict[str, Any] = kwargs
        path = Path(keywords.get("output") or "").expanduser()
        if not is_root_path(path):
            return run_event(*args, **kwargs)
        directory = keywords["output"] = path.with_suffix(EVENT_SUFFIX)
        # Only the event directory shows whether the file is of the run that is resumed.
        is_verifiable = keywords.get("resume") and directory.exists()
        check_root_output(path, overwrite=bool(keywords.get("overwrite") or is_verifiable))
        event = run_event(*args, **kwargs)
        geometry: Any = args[0] if args else keywords["geometry"]
        save_root(event, path, geometry=geometry, overwrite=True)
        return event

    return run_to_output
