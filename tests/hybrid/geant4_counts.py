"""`python geant4_counts.py GDML PARTICLE ENERGY EVENTS COMMAND...` prints one JSON line.

It lists, for each step, the photons that Geant4 creates and the collector's gensteps.
"""

import json
import sys

import geant4_pybind as g4
import numpy as np

from rayloupe.engine.hybrid.collector import GenstepCollector
from rayloupe.engine.hybrid.protocol import ParticleGun
from rayloupe.engine.hybrid.toolkit import Detector, apply_commands
from rayloupe.engine.hybrid.worker import create_run_manager

OPTICAL_PHOTON_PDG_CODE = -22


class SteppingAction(g4.G4UserSteppingAction):
    def __init__(self):
        super().__init__()
        self.collector = GenstepCollector()
        self.steps = []

    def UserSteppingAction(self, step):
        if step.GetTrack().GetDefinition().GetPDGEncoding() == OPTICAL_PHOTON_PDG_CODE:
            step.GetTrack().SetTrackStatus(g4.fStopAndKill)
            return
        self.collector.add_step(step)
        gensteps = np.frombuffer(self.collector.take_reply().gensteps, "u4").reshape(-1, 24)
        energies = [
            track.GetKineticEnergy() / g4.eV
            for track in step.GetSecondaryInCurrentStep()
            if track.GetDefinition().GetPDGEncoding() == OPTICAL_PHOTON_PDG_CODE
        ]
        self.steps.append(
            {
                "particle": str(step.GetTrack().GetDefinition().GetParticleName()),
                "photon_energies": energies,
                "gensteps": gensteps.tolist(),
            }
        )


if __name__ == "__main__":
    gdml, particle, energy, event_count, *commands = sys.argv[1:]
    gun = ParticleGun.from_arguments(particle, energy, (0, 0, 0), (0, 0, 1))
    manager = create_run_manager(Detector(gdml), gun, "FTFP_BERT", *commands)
    # Otherwise the energy of each absorbed photon produces further photons indefinitely.
    apply_commands("/process/inactivate Scintillation opticalphoton")
    stepping_action = SteppingAction()
    manager.SetUserAction(stepping_action)
    g4.G4Random.setTheSeed(1)
    manager.BeamOn(int(event_count))
    print("\nSTEPS", json.dumps(stepping_action.steps), flush=True)
