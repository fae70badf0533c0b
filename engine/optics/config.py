"""The validated description of a photon simulation, which every front end creates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..backends import Backend
from ..backends.structs import get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import (
    to_string_tuple,
    validate_choice,
    validate_event_number,
    validate_integer,
    validate_seed,
)
from ..events.event import count_photons
from ..geometry.geometry import Geometry
from ..grids.scores import ScoreConfig
from .measured.store import MeasuredTableStore
from .model import OpticalModel, get_optical_model
from .physics import applies_reemission, format_wls_delay, parse_wls_delay
from .scorers.collection import (
    CollectionCurve,
    CollectionSources,
    parse_collection_curves,
    select_curve_sensors,
)
from .scorers.merged_hits import validate_merge_window
from .scorers.time_bins import TimeBins
from .scorers.tracks import RecordSample
from .sources.gensteps import validate_gensteps
from .sources.photons import validate_photons
from .sources.torch import MAX_PHOTONS, TorchLike, create_torch_gensteps, read_torch

DEFAULT_MAX_STEPS = 1_000_000
DEFAULT_TIME_BINS = (100, 0.0, 500.0)
DEFAULT_MERGE_WINDOW = 1.0  # ns
MAX_STEP_LIMIT = 1 << 30


def validate_batch_size(slice: int | None) -> int | None:
    return None if slice is None else validate_integer("slice", slice, 1, MAX_PHOTONS)


def create_event_ranges(rows: Sequence[tuple[int, int, int]]) -> Array:
    """Return EventRange structs from rows of seed, event number and first primary."""
    return np.array(rows, get_dtypes("double")["EventRange"])


@dataclass(frozen=True, kw_only=True)
class PhysicsConfig:
    """The options that determine what happens to a photon once it has been generated."""

    sensors: tuple[str, ...]  # globs of the volumes that detect on entry
    max_steps: int
    fixed_wls_delay: int  # a bit for WLS and one for WLS2
    reemission: bool
    collection_curves: tuple[CollectionCurve, ...] = ()
    # `get_optical_model` fills it, so that workers receive the client's LUT and dichroic data.
    table_store: MeasuredTableStore = field(default_factory=MeasuredTableStore, compare=False)

    @classmethod
    def from_arguments(
        cls,
        *,
        sensors: Sequence[str] = (),
        max_steps: int = DEFAULT_MAX_STEPS,
        wls_delay: str = "exponential",
        reemission: bool = False,
        collection_efficiency: CollectionSources = (),
    ) -> Self:
        """Validate the keywords of `simulate` that have these names."""
        return cls(
            sensors=to_string_tuple(sensors),
            max_steps=validate_integer("max steps", max_steps, 1, MAX_STEP_LIMIT),
            fixed_wls_delay=parse_wls_delay(wls_delay),
            reemission=bool(reemission),
            collection_curves=parse_collection_curves(collection_efficiency),
        )

    @property
    def wls_delay(self) -> str:
        return format_wls_delay(self.fixed_wls_delay)

    def get_optical_model(self, geometry: Geometry, backend: Backend) -> OpticalModel:
        return get_optical_model(
            geometry,
            self.sensors,
            backend,
            reemission=self.reemission,
            table_store=self.table_store,
        )


class EventInput(NamedTuple):
    """One event of a batch."""

    rows: Array  # float32 gensteps (G, 6, 4), or photons (N, 4, 4)
    photon_count: int
    seed: int
    event_number: int


@dataclass(frozen=True, kw_only=True)
class PhotonInputs:
    """The validated gensteps or photons of one or more events."""

    photon_count: int  # of all events
    event_ranges: Array  # (events,) of EventRange
    gensteps: tuple[Array, ...] | None  # (G, 6, 4) for each event; None if photons are the input
    photons: Any  # (photon_count, 4, 4) on the host or a GPU, or None

    @classmethod
    def from_arguments(
        cls,
        *,
        photons: Any = None,
        gensteps: Any = None,
        genstep_origin: Any = None,
        torch: TorchLike | None = None,
        count: int | None = None,
        seed: int | None = None,
        event_number: int = 0,
    ) -> Self:
        """Read and validate one event from the keywords of `simulate` that have these names."""
        check_source_arguments(photons, gensteps, genstep_origin, torch, count)
        if torch is not None:
            torch_description = read_torch(torch)
            if count is not None:
                count = validate_integer("count", count, 0, MAX_PHOTONS)
            gensteps = create_torch_gensteps(torch_description, count)
            if seed is None:
                seed = torch_description.seed
        event_ranges = create_event_ranges(
            [(validate_seed(seed or 0), validate_event_number(event_number), 0)]
        )
        if gensteps is None:
            photons = validate_photons(photons)
            return cls(
                photon_count=len(photons), event_ranges=event_ranges, gensteps=None, photons=photons
            )
        gensteps = validate_gensteps(gensteps, genstep_origin)
        return cls(
            photon_count=count_photons(gensteps),
            event_ranges=event_ranges,
            gensteps=(gensteps,),
            photons=None,
        )

    @classmethod
    def from_batch(cls, events: Sequence[EventInput], *, are_gensteps: bool) -> Self:
        """Validate the rows of all `events` at once, which is faster than one event at a time."""
        ranges = []
        photon_count = 0
        for event in events:
            ranges.append((event.seed, event.event_number, photon_count))
            photon_count += event.photon_count
        event_rows = tuple(event.rows for event in events)
        validate_rows = validate_gensteps if are_gensteps else validate_photons
        all_rows = validate_rows(np.concatenate(event_rows))
        return cls(
            photon_count=photon_count,
            event_ranges=create_event_ranges(ranges),
            gensteps=event_rows if are_gensteps else None,
            photons=None if are_gensteps else all_rows,
        )

    @property
    def event_photon_counts(self) -> list[int]:
        first_primaries = self.event_ranges["first_primary"].astype(np.int64)
        return list(np.diff(first_primaries, append=self.photon_count).tolist())


def check_source_arguments(
    photons: Any, gensteps: Any, genstep_origin: Any, torch: Any, count: int | None
) -> None:
    """Raise an InputError unless these keywords of `simulate` specify exactly one source."""
    sources = {"photons": photons, "gensteps": gensteps, "torch": torch}
    names = [name for name, source in sources.items() if source is not None]
    if len(names) != 1:
        raise InputError(
            "exactly one source is required: photons, gensteps or torch; "
            f"got {' and '.join(names) or 'none'}"
        )
    if count is not None and torch is None:
        raise InputError(f"count is valid only with a torch, got count={count} with {names[0]}")
    if genstep_origin is not None and gensteps is None:
        raise InputError(f"genstep_origin is valid only with gensteps, got it with {names[0]}")


@dataclass(frozen=True, kw_only=True)
class SimulationConfig:
    """Everything that determines a simulation's result, apart from the geometry.

    It holds no device resources, and it can be pickled.
    """

    inputs: PhotonInputs
    physics: PhysicsConfig
    applies_reemission: bool  # whether re-emission is enabled and any material has it
    sensor_count: int
    time_bins: TimeBins | None  # None unless hits are counted
    merge_window: float | None  # ns; None unless hits are merged
    losses: bool
    photon_states: bool
    histories: bool
    record_sample: RecordSample
    resident: bool  # whether the recorded tracks stay in device memory
    scores: ScoreConfig | None
    batch_size: int | None  # None to let the back end choose

    @classmethod
    def from_arguments(
        cls,
        geometry: Geometry,
        backend: Backend,
        inputs: PhotonInputs,
        physics: PhysicsConfig,
        *,
        hits: str = "full",
        time_bins: Sequence[float] = DEFAULT_TIME_BINS,
        merge_window: float | None = None,
        losses: bool = False,
        photon_states: bool = False,
        histories: bool = False,
        record: int = 0,
        resident: bool = False,
        score: Sequence[str] = (),
        score_box: Any = None,
        score_region: str | None = None,
        score_voxels: int | Sequence[int] | None = None,
        slice: int | None = None,
    ) -> Self:
        """Validate the keywords of `simulate` that have these names.

        Some limits depend on the optical model of `geometry`, which is built on `backend`.
        """
        optics = physics.get_optical_model(geometry, backend)
        sensor_count = len(optics.sensors)
        counts_hits = validate_choice("hits", hits, "full", "merged", "counts") == "counts"
        if hits == "merged":
            window = DEFAULT_MERGE_WINDOW if merge_window is None else merge_window
            merge_window = validate_merge_window(window, sensor_count)
        elif merge_window is not None:
            raise InputError(f"a merge window is valid only with hits='merged', got hits='{hits}'")
        if physics.collection_curves:  # fails here instead of on a worker
            select_curve_sensors(physics.collection_curves, optics.sensors)
        record_count = min(validate_integer("record", record, 0, MAX_PHOTONS), inputs.photon_count)
        seed, event_number, _ = inputs.event_ranges[0].tolist()
        return cls(
            inputs=inputs,
            physics=physics,
            applies_reemission=applies_reemission(optics),
            sensor_count=sensor_count,
            time_bins=TimeBins.from_arguments(time_bins, sensor_count) if counts_hits else None,
            merge_window=merge_window,
            losses=bool(losses),
            photon_states=bool(photon_states),
            histories=bool(histories),
            record_sample=RecordSample(record_count, inputs.photon_count, seed, event_number),
            resident=bool(resident),
            scores=ScoreConfig.from_arguments(
                geometry,
                score,
                score_box,
                score_region,
                score_voxels,
                multiplies=optics.multiplies_photons,
            ),
            batch_size=validate_batch_size(slice),
        )

    @property
    def hit_mode(self) -> str:
        """The keyword `hits` of `simulate`."""
        return "counts" if self.time_bins else "merged" if self.merge_window else "full"

    @property
    def has_per_photon_data(self) -> bool:
        """Whether each photon may need memory, as an input row, a hit or a final state."""
        return self.inputs.gensteps is None or self.hit_mode == "full" or self.photon_states
