"""A program that times Geant4, which can be initialised only once in a process.

No Python code runs per step, photon or ray.
"""

import math
import random
from functools import partial
from typing import Any

import geant4_pybind as g4
import numpy as np

from ...core.constants import HC_EV_NM
from ...hybrid.toolkit import Detector, apply_commands, disable_core_dumps, get_daughters
from ...optics.sources.torch import Torch
from ...readers.gdml.scope import strip_pointer_suffix
from ...rendering.camera import get_perpendicular
from .requests import ImageRequest, LoadRequest, OverlapRequest, PhotonRequest
from .subprocesses import Measurements, handle_request

PHOTONS_PER_EVENT = 100
MIN_EVENTS = 10
MAX_EVENTS = 100_000


class OpticalPhysicsList(g4.G4VModularPhysicsList):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        g4.G4Geantino.Definition()  # the particle that the RayTracer uses as a ray
        self.RegisterPhysics(g4.G4OpticalPhysics())
        materials = g4.G4Material.GetMaterialTable()
        tables = (material.GetMaterialPropertiesTable() for material in materials)
        has_wls2 = any(table and table.GetProperty("WLSABSLENGTH2") for table in tables)
        inactive = ["Cerenkov", "Scintillation"] + ([] if has_wls2 else ["OpWLS2"])
        apply_commands(*(f"/process/optical/processActivation {name} false" for name in inactive))
        apply_commands("/process/optical/wls/setTimeProfile exponential")

    def SetCuts(self) -> None:
        """Do nothing: optical photons have no production cuts."""


class PrimaryGenerator(g4.G4VUserPrimaryGeneratorAction):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._source = g4.G4GeneralParticleSource()

    def GeneratePrimaries(self, event: Any) -> None:
        self._source.GeneratePrimaryVertex(event)


class ActionInitialization(g4.G4VUserActionInitialization):  # type: ignore[misc]
    def Build(self) -> None:
        self.SetUserAction(PrimaryGenerator())


def _format_vector(vector: Any) -> str:
    return " ".join(repr(float(component)) for component in vector)


def create_run_manager(detector: Detector, manager_type: Any) -> Any:
    manager = g4.G4RunManagerFactory.CreateRunManager(manager_type)
    for initialization in (detector, OpticalPhysicsList(), ActionInitialization()):
        manager.SetUserInitialization(initialization)
    # manager.Initialize() would hold the GIL while the worker thread waits for it.
    apply_commands("/run/numberOfThreads 1", "/run/initialize")
    return manager


def configure_source(torch: Torch) -> None:
    """Emit the photons of `torch`. Those of an event share one origin, which favours Geant4."""
    apply_commands(
        "/gps/particle opticalphoton",
        f"/gps/number {PHOTONS_PER_EVENT}",
        f"/gps/pos/centre {_format_vector(torch.position)} mm",
    )
    polarisation = np.zeros(3) if torch.polarisation == "random" else np.array(torch.polarisation)
    if torch.direction:
        direction = np.array(torch.direction) / math.hypot(*torch.direction)
        perpendicular = get_perpendicular(direction)
        polarisation = polarisation - (polarisation @ direction) * direction
        apply_commands(
            "/gps/pos/type Beam",
            "/gps/pos/shape Circle",
            f"/gps/pos/radius {torch.radius} mm",
            f"/gps/pos/rot1 {_format_vector(perpendicular)}",
            f"/gps/pos/rot2 {_format_vector(np.cross(direction, perpendicular))}",
            f"/gps/direction {_format_vector(direction)}",
        )
    else:
        apply_commands("/gps/ang/type iso")
    # Geant4 draws a polarisation for a photon that is given none.
    apply_commands(
        f"/gps/polarization {_format_vector(polarisation / (math.hypot(*polarisation) or 1))}"
    )
    min_energy, max_energy = np.sort(HC_EV_NM / np.broadcast_to(np.array(torch.wavelength), 2))
    if min_energy == max_energy:
        apply_commands(f"/gps/energy {min_energy} eV")
    else:  # uniform in wavelength
        apply_commands("/gps/ene/type Pow", "/gps/ene/alpha -2")
        apply_commands(f"/gps/ene/min {min_energy} eV", f"/gps/ene/max {max_energy} eV")


def _measure_photons(request: PhotonRequest) -> Measurements:
    manager = create_run_manager(Detector(request.gdml), g4.G4RunManagerType.SerialOnly)
    configure_source(request.torch)
    event_rate = request.stopwatch.measure_rate(manager.BeamOn, MIN_EVENTS, MAX_EVENTS)
    return {"rate": PHOTONS_PER_EVENT * event_rate}


def _measure_image(request: ImageRequest) -> Measurements:
    detector = Detector(request.gdml)
    opaque = g4.G4VisAttributes(g4.G4Colour(1, 0, 0))
    hidden = g4.G4VisAttributes(False)
    opaque.SetDaughtersInvisible(True)  # or the RayTracer first lists every placement
    for volume in detector.iterate_volumes():
        name = strip_pointer_suffix(str(volume.GetName())).removesuffix("_refl")
        volume.SetVisAttributes(opaque if name in request.drawn else hidden)
    _manager = create_run_manager(
        detector, g4.G4RunManagerType.MTOnly
    )  # the RayTracer needs a worker thread
    vis_manager = g4.G4VisExecutive("errors")
    vis_manager.Initialize()
    width, height = request.size
    apply_commands(
        "/vis/open RayTracer 16x9",
        "/vis/drawVolume",
        "/vis/viewer/set/background white",
        "/vis/viewer/refresh",  # builds the voxels and the list of visible volumes
        f"/vis/rayTracer/column {width}",
        f"/vis/rayTracer/row {height}",
        f"/vis/rayTracer/eyePosition {_format_vector(request.eye)} mm",
        f"/vis/rayTracer/target {_format_vector(request.look)} mm",
        f"/vis/rayTracer/span {100 * request.fov / height} deg",  # the angle of 100 pixels
    )
    stopwatch = request.stopwatch
    draw = partial(apply_commands, f"/vis/rayTracer/trace {request.output}")
    reseeding_seconds = stopwatch.measure_once(draw)
    # Multithreaded Geant4 reseeds its generator for each ray, which takes longer than most rays do.
    apply_commands(f"/run/eventModulo {width * height} 1")
    seconds = stopwatch.repeat_measurement(partial(stopwatch.measure_once, draw))
    return {"seconds": seconds, "reseeding_seconds": reseeding_seconds}


def _measure_loading(request: LoadRequest) -> Measurements:
    start = request.stopwatch.get_time()
    detector = Detector(request.gdml)
    detector.Construct()
    g4.G4GeometryManager.GetInstance().CloseGeometry()
    return {"seconds": request.stopwatch.get_time() - start}


def _measure_overlaps(request: OverlapRequest) -> Measurements:
    """Check placements in random order until `max_seconds` have elapsed."""
    detector = Detector(request.gdml)
    placements = [
        daughter for volume in detector.iterate_volumes() for daughter in get_daughters(volume)
    ]
    random.Random(0).shuffle(placements)
    start = request.stopwatch.get_time()
    checked_count = 0
    for placement in placements:
        if request.stopwatch.get_time() - start >= request.max_seconds:
            break
        placement.CheckOverlaps(request.points, 0.0, False, 1_000_000)
        checked_count += 1
    fraction = checked_count / len(placements) if placements else 1.0
    return {"seconds": request.stopwatch.get_time() - start, "fraction": fraction}


_HANDLERS: dict[type, Any] = {
    LoadRequest: _measure_loading,
    OverlapRequest: _measure_overlaps,
    PhotonRequest: _measure_photons,
    ImageRequest: _measure_image,
}

if __name__ == "__main__":
    disable_core_dumps()
    handle_request(
        LoadRequest | OverlapRequest | PhotonRequest | ImageRequest,
        lambda request: _HANDLERS[type(request)](request),
    )
