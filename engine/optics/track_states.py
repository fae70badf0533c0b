"""The device memory that holds the state of each photon track slot."""

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants, get_dtypes
from ..geometry.geometry import Geometry
from ..transport.paths import create_path_table, get_path_stride
from .model import OpticalModel

QUEUE_BYTES_PER_SLOT = 32  # two entries


def _get_path_bytes(geometry: Geometry, backend: Backend) -> int:
    return 4 * get_path_stride(geometry, backend)


def _get_emission_stack_size(optics: OpticalModel) -> int:
    return get_constants()["MAX_EMISSIONS"] if optics.multiplies_photons else 0


def get_bytes_per_slot(geometry: Geometry, optics: OpticalModel, backend: Backend) -> int:
    dtypes = get_dtypes("double")
    emission_bytes = _get_emission_stack_size(optics) * dtypes["Emission"].itemsize
    path_bytes = _get_path_bytes(geometry, backend)
    return dtypes["TrackSlot"].itemsize + emission_bytes + path_bytes + QUEUE_BYTES_PER_SLOT


def get_bytes_per_float_track(geometry: Geometry, backend: Backend) -> int:
    dtypes = get_dtypes("double")
    track_bytes = dtypes["FloatTrack"].itemsize + dtypes["TrackExtras"].itemsize
    return track_bytes + _get_path_bytes(geometry, backend) + QUEUE_BYTES_PER_SLOT


def create_float_track_states(
    geometry: Geometry, backend: Backend, track_count: int
) -> KernelArguments:
    """Return a FloatTrackStates struct with `track_count` uninitialised rows."""
    dtypes = get_dtypes("double")
    return KernelArguments(
        "FloatTrackStates",
        tracks=backend.empty((track_count,), dtypes["FloatTrack"]),
        extras=backend.empty((track_count,), dtypes["TrackExtras"]),
        paths=create_path_table(geometry, backend, track_count),
    )


def create_track_states(
    geometry: Geometry, optics: OpticalModel, backend: Backend, slot_count: int
) -> KernelArguments:
    """Return a TrackStates struct with `slot_count` empty slots."""
    dtypes = get_dtypes("double")
    emission_count = slot_count * _get_emission_stack_size(optics)
    return KernelArguments(
        "TrackStates",
        slots=backend.zeros((slot_count,), dtypes["TrackSlot"]),
        paths=create_path_table(geometry, backend, slot_count),
        emissions=backend.empty((emission_count,), dtypes["Emission"]) if emission_count else None,
    )
