"""The Geant4 subprocess: `worker GDML PIPE_FD`, with a JSON Geant4Request on standard input.

It is a separate process because Geant4 can be initialized only once, and aborts on an error.
"""

import sys
from multiprocessing.connection import Connection
from typing import Any

import geant4_pybind as g4
import msgspec
import numpy as np

from ..core.errors import InputError
from .collector import GenstepCollector
from .protocol import Geant4Reply, Geant4Request, ParticleGun
from .toolkit import Detector, apply_commands, disable_core_dumps

STEPS_PER_REPLY = 20_000
# Fine navigation voxels for thousands of daughters take minutes to build, and would benefit only
# optical photon tracking.
MAX_FINE_VOXEL_DAUGHTERS = 1000
COARSE_SMARTLESS = 0.1


class PrimaryGenerator(g4.G4VUserPrimaryGeneratorAction):  # type: ignore[misc]
    def __init__(self, gun: ParticleGun) -> None:
        super().__init__()
        particle = g4.G4ParticleTable.GetParticleTable().FindParticle(gun.particle)
        if particle is None or particle.IsShortLived() or gun.particle == "GenericIon":
            raise InputError(
                f"Geant4 tracks no particle named '{gun.particle}'; "
                "valid names include mu-, e+, gamma, pi0, proton, neutron and alpha"
            )
        self._gun = g4.G4ParticleGun(particle, 1)
        self._gun.SetParticleEnergy(gun.energy)
        self._gun.SetParticlePosition(g4.G4ThreeVector(*gun.position))
        self._gun.SetParticleMomentumDirection(g4.G4ThreeVector(*gun.direction))

    def GeneratePrimaries(self, event: Any) -> None:
        self._gun.GeneratePrimaryVertex(event)


class SteppingAction(g4.G4UserSteppingAction):  # type: ignore[misc]
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.collector = GenstepCollector()
        self._connection = connection
        self._step_count = 0

    def UserSteppingAction(self, step: Any) -> None:
        self.collector.add_step(step)
        self._step_count += 1
        if self._step_count % STEPS_PER_REPLY == 0:
            # This raises, and so ends the process, if the parent has exited.
            self._connection.send(self.collector.take_reply())


def create_run_manager(detector: Detector, gun: ParticleGun, physics: str, *commands: str) -> Any:
    """Return an initialized run manager. UI `commands` are applied before its initialization."""
    world = detector.Construct().GetLogicalVolume().GetSolid()
    if world.Inside(g4.G4ThreeVector(*gun.position)) != g4.kInside:
        raise InputError(f"position={gun.position} is not inside the world")
    manager = g4.G4RunManagerFactory.CreateRunManager(g4.G4RunManagerType.SerialOnly)
    physics_lists = {cls.__name__: cls for cls in g4.G4VModularPhysicsList.__subclasses__()}
    if physics not in physics_lists:
        names = ", ".join(sorted(physics_lists))
        raise InputError(f"Geant4 has no physics list named '{physics}': choose from {names}")
    physics_list = physics_lists[physics]()
    physics_list.RegisterPhysics(g4.G4OpticalPhysics())  # Cerenkov light also limits the steps
    apply_commands(*commands)
    for volume in detector.iterate_volumes():
        if volume.GetNoDaughters() > MAX_FINE_VOXEL_DAUGHTERS:
            volume.SetSmartless(COARSE_SMARTLESS)
    manager.SetUserInitialization(detector)
    manager.SetUserInitialization(physics_list)
    manager.SetUserAction(PrimaryGenerator(gun))
    manager.Initialize()
    return manager


def run_events(gdml_path: str, request: Geant4Request, connection: Connection) -> None:
    # G4Scintillation limits no step, and it aborts unless all materials use one kind of yield.
    commands = (
        "/process/optical/cerenkov/setStackPhotons false",
        "/process/optical/processActivation Scintillation false",
    )
    detector = Detector(gdml_path)
    detector.replace_properties(request.materials)
    manager = create_run_manager(detector, request.gun, request.physics, *commands)
    stepping_action = SteppingAction(connection)
    manager.SetUserAction(stepping_action)
    collector = stepping_action.collector
    for index in range(request.event_count):
        collector.rng = np.random.default_rng([request.first_event_number + index, request.seed])
        g4.G4Random.setTheSeed(int(collector.rng.integers(1, 2**63)))
        manager.BeamOn(1)
        connection.send(collector.take_reply(is_last=True))


def main() -> None:
    disable_core_dumps()
    gdml_path, pipe_descriptor = sys.argv[1:]
    connection = Connection(int(pipe_descriptor))
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Geant4Request)
    try:
        run_events(gdml_path, request, connection)
    except InputError as error:
        connection.send(Geant4Reply(error=str(error)))


if __name__ == "__main__":
    main()
