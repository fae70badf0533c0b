"""`serve --watch`: simulation of each event of a watched directory into an output directory."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..events.event import Event, is_event_directory, load_event
from ..events.origins import get_origin
from ..events.parquet import PARQUET_FILE
from ..events.writers import save_event
from ..readers.loader import GeometryLike
from ..storage.outputs import check_outputs
from .access import DirectoryLike
from .background_loop import log_warning
from .directory_watcher import DirectoryWatcher, create_request, read_event
from .protocol import Request
from .simulator import MessageCallback

INPUTS_KEY = "watch_inputs"  # the summary key of all inputs that determine a result


def _check_recomputable(output: Path, result: Event, request: Request) -> None:
    """Raise InputError if replacing `result` by that of `request` would lose data."""
    has_same_source = result.genstep.tobytes() == request.rows.tobytes()
    if INPUTS_KEY in result.summary:  # older results have no float64 origins
        has_same_source &= np.array_equal(result.genstep_origin, get_origin(request.rows))
    if not has_same_source:
        raise InputError(
            f"{output} already contains another event, whose gensteps may have no other copy: "
            "move it away"
        )
    has_tallies = result.scores or result.summary.keys() & {"histories", "time_bins", "geant4"}
    has_tracks = len(result.record) and INPUTS_KEY not in result.summary
    if has_tallies or has_tracks or (output / PARQUET_FILE).exists():
        raise InputError(
            f"{output} contains data that `serve` does not write, and may be out of date: "
            "move it away"
        )


def _describe_change(result: Event, inputs: dict[str, str]) -> str:
    recorded_inputs = result.summary.get(INPUTS_KEY)
    if not isinstance(recorded_inputs, dict):
        return "it does not record its geometry and options"
    changed_names = [name for name in inputs if recorded_inputs.get(name) != inputs[name]]
    return "changed: " + ", ".join(changed_names)


class DirectoryServer(DirectoryWatcher):
    """Simulates the gensteps in each `directory`/NAME, and writes the result to `output`/NAME."""

    def __init__(
        self,
        geometry: GeometryLike,
        directory: DirectoryLike,
        output: DirectoryLike,
        *,
        report: MessageCallback = log_warning,
        **options: Any,
    ) -> None:
        super().__init__(geometry, directory, report, **options)
        self._output_directory = Path(output).expanduser()
        if self._output_directory.resolve().is_relative_to(self.directory.resolve()):
            raise InputError(f"output={output} must be outside the watched directory {directory}")
        self._output_directory.mkdir(parents=True, exist_ok=True)

    def _process_event(self, directory: Path, backlog_count: int) -> None:
        event = read_event(directory)
        if not len(event.genstep) and not any(directory.glob("**/genstep.npy")):
            raise InputError("the directory contains no genstep.npy")
        output = self._output_directory / directory.name
        check_outputs(output, inputs=[directory, self.simulator.geometry])
        request = create_request(directory, event)
        inputs = self.simulator.describe_inputs(request)
        has_result = is_event_directory(output)
        if has_result:
            previous_result = load_event(output)
            if previous_result.summary.get(INPUTS_KEY) == inputs:
                return  # simulated before a restart
            _check_recomputable(output, previous_result, request)
            self._report(f"recomputing {output}: {_describe_change(previous_result, inputs)}")
        result = self._simulate_request(request)
        result.summary[INPUTS_KEY] = inputs
        save_event(result, output, overwrite=has_result)
        self.answered += 1
