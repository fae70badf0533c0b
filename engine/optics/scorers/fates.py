"""The scorer that counts each event's photons by fate."""

from ...backends import Backend, KernelArguments
from ...backends.structs import get_constants
from ...execution.workload import Arrays
from ...transport.scorer import Scorer, TallyBuffer
from ..fates import FATES

MIN_TOTAL_ROWS = 256  # of counters over all events, to reduce atomic contention


class FateScorer(Scorer):
    """Produces the tallies `fates` (events, FATES) and `births_without_rindex` (materials,)."""

    field_name = "fates"

    def __init__(self, backend: Backend, event_count: int, material_count: int) -> None:
        self._rows_per_event = max(1, MIN_TOTAL_ROWS >> (event_count.bit_length() - 1))
        shape = (event_count, self._rows_per_event, get_constants()["FLAG_COUNT"])
        self._counts = TallyBuffer(backend, shape)
        self._births_without_rindex = TallyBuffer(backend, (material_count,))

    def create_arguments(self) -> KernelArguments:
        return KernelArguments(
            "FateScorer",
            counts=self._counts.array,
            births_without_rindex=self._births_without_rindex.array,
            rows_per_event=self._rows_per_event,
        )

    def take_tallies(self) -> Arrays:
        columns = [get_constants()[fate] for fate in FATES]
        return {
            "fates": self._counts.take().sum(axis=1)[:, columns],
            "births_without_rindex": self._births_without_rindex.take(),
        }
