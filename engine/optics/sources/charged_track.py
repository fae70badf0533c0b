"""Cerenkov and scintillation gensteps of a straight charged track."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...backends import Backend, select_backend
from ...core.arrays import Array, Vector
from ...core.constants import SPEED_OF_LIGHT
from ...core.errors import InputError
from ...core.user_warnings import warn_user
from ...core.validation import (
    validate_event_number,
    validate_integer,
    validate_seed,
    validate_vector,
)
from ...events.event import CERENKOV_TYPE, SCINTILLATION_TYPE, set_component
from ...events.origins import attach_origin
from ...geometry.geometry import Geometry
from ...geometry.model import Description, Material
from ...navigation.ray_probe import ProbeSegment, probe_ray
from ...readers.loader import GeometryLike, load
from ..materials import create_property_reader
from .cerenkov import CerenkovYield, compute_frank_tamm_yield
from .particles import get_particle
from .scintillation import get_particle_type, read_scintillation_yield
from .torch import MAX_PHOTONS, MAX_SOURCE_VALUE, PHOTONS_PER_GENSTEP

MM_PER_CM = 10
CERENKOV_TOLERANCE = 0.05  # relative difference from the Frank-Tamm yield, above which to warn


@dataclass(frozen=True)
class Track:
    """A straight segment of a charged particle's path, at constant speed.

    The defaults describe a relativistic muon.

    Args:
        start: The start point (x, y, z), in mm.
        end: The end point (x, y, z), in mm.
        beta: The speed as a fraction of c, above 0 and at most 1.
        charge: The charge in units of e. The default is that of `particle`.
        energy_loss: The mass stopping power in MeV cm2/g. It is not scaled by charge or speed.
        time: The time at `start`, in ns.
        cerenkov: Whether to generate Cerenkov light.
        scintillation: Whether to generate scintillation light.
        particle: A Geant4 particle name, or a nucleus such as "Ar40". It selects the
            scintillation yield.
        kinetic_energy: The kinetic energy in MeV, as an alternative to `beta`.
    """

    start: Vector
    end: Vector
    beta: float = 1.0
    charge: float | None = None
    energy_loss: float = 2.0
    time: float = 0.0
    cerenkov: bool = True
    scintillation: bool = True
    particle: str = "mu-"
    kinetic_energy: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "charge", self.get_charge())

    def get_charge(self) -> float:
        return get_particle(self.particle).charge if self.charge is None else self.charge

    def compute_beta(self) -> float:
        energy = self.kinetic_energy
        if energy is None:
            return self.beta
        mass = get_particle(self.particle).mass
        return math.sqrt(energy * (energy + 2 * mass)) / (energy + mass)

    def compute_kinetic_energy(self) -> float:
        if self.kinetic_energy is not None:
            return self.kinetic_energy
        gamma = (1 - self.beta**2) ** -0.5 if self.beta < 1 else math.inf
        return get_particle(self.particle).mass * (gamma - 1)

    def validate(self) -> None:
        get_particle(self.particle)
        energy = 1.0 if self.kinetic_energy is None else self.kinetic_energy
        scalars = self.beta, self.get_charge(), self.energy_loss, self.time, energy
        start = validate_vector("start", self.start, 3, math.inf)
        end = validate_vector("end", self.end, 3, math.inf)
        if not (np.abs([*start, *end, *scalars]) < MAX_SOURCE_VALUE).all():
            raise InputError(
                f"track values must be finite and below {MAX_SOURCE_VALUE:g}, got {self}"
            )
        if start == end:
            raise InputError(f"start and end must differ, got {start} for both")
        if not (0 < self.beta <= 1 and self.charge and self.energy_loss >= 0):
            raise InputError(
                "a track needs a beta above 0 and at most 1, charge != 0 and energy_loss >= 0, got "
                f"beta={self.beta:g}, charge={self.get_charge():g}, "
                f"energy_loss={self.energy_loss:g}"
            )
        if self.kinetic_energy is not None and (energy <= 0 or self.beta != 1):
            raise InputError(
                "kinetic_energy must be positive, and cannot be combined with beta, got "
                f"kinetic_energy={energy:g}, beta={self.beta:g}"
            )


@dataclass(frozen=True)
class _Emitter:
    photons_per_mm: float
    genstep: Array  # (6, 4), with only its type and its last two rows set


def _create_genstep(genstep_type: int, words: tuple[float, ...]) -> Array:
    genstep = np.zeros((6, 4), np.float32)
    genstep.view(np.uint32)[0, :2] = genstep_type, 1
    genstep[4:] = np.reshape(words, (2, 4))
    return genstep


def _create_cerenkov_emitters(
    material: Material, track: Track, description: Description
) -> Iterator[_Emitter]:
    reader = create_property_reader(material, description=description)
    rindex = reader.read_curve("RINDEX", positive=True)
    if rindex is None:
        return
    beta = track.compute_beta()
    charge = track.get_charge()
    model = CerenkovYield(rindex)
    photons_per_mm = max(model.compute_photons_per_mm(charge, beta), 0)
    exact_per_mm = charge**2 * compute_frank_tamm_yield(rindex, beta)
    is_ascending = rindex[0, 1] > 1 and (np.diff(rindex[:, 1]) >= 0).all()
    if not is_ascending and abs(photons_per_mm - exact_per_mm) > CERENKOV_TOLERANCE * exact_per_mm:
        reader.warn(
            "RINDEX",
            "is assumed by Geant4's Cerenkov model to be above 1 and to rise with energy. At "
            f"beta={beta:.4g} that model gives {photons_per_mm:.3g} photons per mm, which is "
            f"used; the Frank-Tamm formula gives {exact_per_mm:.3g}",
        )
    if photons_per_mm > 0:
        words = model.get_genstep_words(beta, photons_per_mm, photons_per_mm, beta * SPEED_OF_LIGHT)
        yield _Emitter(photons_per_mm, _create_genstep(CERENKOV_TYPE, words))


def _create_scintillation_emitters(
    material: Material, track: Track, description: Description
) -> Iterator[_Emitter]:
    is_nucleus = get_particle(track.particle).is_nucleus
    particle_type = get_particle_type(track.particle, is_nucleus=is_nucleus)
    model = read_scintillation_yield(material, particle_type, warn_user, description)
    if model is None:
        return
    if material.density is None:
        raise InputError(
            material.density_error
            or f"material '{material.name}' scintillates, but has no density to scale energy_loss"
        )
    deposit_per_mm = track.energy_loss * material.density / MM_PER_CM
    photons_per_mm = model.compute_photons_per_mm(track.compute_kinetic_energy(), deposit_per_mm)
    for component in model.components:
        genstep = _create_genstep(SCINTILLATION_TYPE, (0, 0, 0, 0, component.decay_time, 0, 0, 0))
        set_component(genstep, component.index)
        yield _Emitter(photons_per_mm * component.fraction, genstep)


def _create_emitters(material: Material, track: Track, description: Description) -> list[_Emitter]:
    emitters: list[_Emitter] = []
    if track.cerenkov:
        emitters += _create_cerenkov_emitters(material, track, description)
    if track.scintillation:
        emitters += _create_scintillation_emitters(material, track, description)
    return emitters


def _find_segments(geometry: Geometry, track: Track, backend: Backend) -> list[ProbeSegment]:
    """Return the segments of `track` that are inside the world."""
    start = np.array(validate_vector("start", track.start, 3))
    displacement = validate_vector("end", track.end, 3) - start
    length = float(np.linalg.norm(displacement))
    if not length:  # the norm underflows
        return []
    segments = probe_ray(geometry, start, displacement / length, length, backend)
    return [segment for segment in segments if segment.id >= 0]


def compute_track_yields(
    geometry: GeometryLike, track: Track, *, backend: str | Backend = "auto"
) -> tuple[Array, Array]:
    """Return (G, 6, 4) gensteps with a photon count of zero, and their (G,) mean photon counts.

    Each volume crossed has one genstep for Cerenkov light and one per scintillation component.
    """
    track.validate()
    geometry = load(geometry)
    description = geometry.model.description
    segments = _find_segments(geometry, track, select_backend(backend))
    volumes = geometry.get_volume_indices(np.array([segment.id for segment in segments], np.int64))
    material_indices = [geometry.volumes[volume].material for volume in volumes]
    emitters_by_material = {
        index: _create_emitters(description.materials[index], track, description)
        for index in set(material_indices)
    }
    sources = [
        (segment, emitter)
        for segment, material_index in zip(segments, material_indices, strict=True)
        for emitter in emitters_by_material[material_index]
    ]
    direction = np.subtract(track.end, track.start) / math.dist(track.end, track.start)
    speed = track.compute_beta() * SPEED_OF_LIGHT
    gensteps = np.zeros((len(sources), 6, 4), np.float32)
    origins = np.zeros((len(sources), 4))
    for genstep, origin, (segment, emitter) in zip(gensteps, origins, sources, strict=True):
        origin[:3] = track.start + segment.start * direction
        origin[3] = track.time + segment.start / speed
        genstep[:] = emitter.genstep
        genstep[1] = origin
        genstep[2] = *(segment.thickness * direction), segment.thickness
        genstep[3] = 0, track.get_charge(), 1, speed
    means = np.array([segment.thickness * emitter.photons_per_mm for segment, emitter in sources])
    return attach_origin(gensteps, origins), means


def track_gensteps(
    geometry: GeometryLike,
    track: Track,
    *,
    count: int | None = None,
    seed: int = 0,
    event_number: int = 0,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> Array:
    """Sample the gensteps of a charged track in the materials that it crosses.

    Args:
        geometry: A `Geometry`, or a path or demo name for `load`.
        track: The particle and its path.
        count: The exact total photon count, with the same distribution along the track. The
            default is a Poisson sample of the physical yield.
        seed: The random seed, from 0 to 2**64 - 1.
        event_number: The event number, from 0 to 2**32 - 1. It also seeds the sampling.
        backend: The back end that finds the volumes along the track, or its name.
        threads: The number of threads of the CPU back end.

    Returns:
        (G, 6, 4) float32 gensteps for `simulate`, with their float64 origins attached.
    """
    rng = np.random.default_rng([validate_seed(seed), validate_event_number(event_number)])
    backend = select_backend(backend, threads=threads)
    gensteps, means = compute_track_yields(geometry, track, backend=backend)
    total_mean = means.sum()
    if not total_mean > 0:
        raise InputError(
            "the track emits no light: it crosses no scintillator, and no material with a RINDEX "
            "above 1/beta"
        )
    if count is not None:
        photon_count = validate_integer("count", count, 0, MAX_PHOTONS)
    elif total_mean < MAX_PHOTONS / 2:
        photon_count = rng.poisson(total_mean)
    else:
        raise InputError(f"the track emits {total_mean:.3g} photons, which is too many: set count")
    # A genstep's photon count is limited, so a very bright track repeats its gensteps.
    chunk_sizes = np.diff(np.arange(0, photon_count, PHOTONS_PER_GENSTEP), append=photon_count)
    counts = rng.multinomial(chunk_sizes.astype(np.int64), means / total_mean)
    chunks, rows = np.nonzero(counts)
    sampled_gensteps: Array = gensteps[rows]
    sampled_gensteps.view(np.uint32)[:, 0, 3] = counts[chunks, rows]
    return sampled_gensteps
