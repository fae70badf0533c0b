"""Write the volumes and surfaces at which Geant4's photons end in legend200.

From the tests directory, with Geant4's data sets installed:
python -m data.make_loss_answers legend200.gdml
"""

import gzip
import json
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from rayloupe.engine.hybrid.installation import get_data_environment
from support.optics import HC, create_point_torch

os.environ |= get_data_environment()

import geant4_pybind as g4

from rayloupe.engine.hybrid.protocol import ParticleGun
from rayloupe.engine.hybrid.toolkit import Detector
from rayloupe.engine.hybrid.worker import create_run_manager

TORCH = create_point_torch(200_000, (60, 60, 500), 128)
PHOTONS_PER_EVENT = 1000


class TorchGenerator(g4.G4VUserPrimaryGeneratorAction):
    def __init__(self):
        super().__init__()
        self._random = np.random.default_rng(1)
        self._gun = g4.G4ParticleGun(g4.G4OpticalPhoton.Definition(), 1)
        self._gun.SetParticleEnergy(HC / TORCH["wavelength"] * g4.eV)
        self._gun.SetParticlePosition(g4.G4ThreeVector(*TORCH["position"]))

    def GeneratePrimaries(self, event):
        for first, second in self._random.normal(size=(PHOTONS_PER_EVENT, 2, 3)).tolist():
            direction = g4.G4ThreeVector(*first).unit()
            self._gun.SetParticleMomentumDirection(direction)
            self._gun.SetParticlePolarization(direction.cross(g4.G4ThreeVector(*second)).unit())
            self._gun.GeneratePrimaryVertex(event)


def find_surface(before, after):
    """Return the surface that G4OpBoundaryProcess applies, and the physvol that it belongs to."""
    if border := g4.G4LogicalBorderSurface.GetSurface(before, after):
        return border, after
    enters_daughter = before.GetLogicalVolume().IsDaughter(after)
    for physvol in (after, before) if enters_daughter else (before, after):
        if skin := g4.G4LogicalSkinSurface.GetSurface(physvol.GetLogicalVolume()):
            return skin, physvol
    return None, after


class EndCounter(g4.G4UserTrackingAction):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def PostUserTrackingAction(self, track):
        step = track.GetStep()
        end = step.GetPostStepPoint()
        physvol, surface, fate = step.GetPreStepPoint().GetTouchable().GetVolume(), None, "AB"
        if end.GetStepStatus() == g4.G4StepStatus.fGeomBoundary:
            surface, physvol = find_surface(physvol, end.GetTouchable().GetVolume())
            # A photon also deposits its energy at a bare material that has no RINDEX.
            fate = "SD" if surface and step.GetTotalEnergyDeposit() else "SA"
        elif step.GetNumberOfSecondariesInCurrentStep():
            return  # the shifted photons continue
        volume = physvol.GetLogicalVolume()
        names = str(volume.GetName()), str(volume.GetMaterial().GetName())
        self.counts[fate, *names, surface and str(surface.GetSurfaceProperty().GetName())] += 1


detector = Detector(sys.argv[1])
gun = ParticleGun.from_arguments(
    "e-", 1, TORCH["position"], (0, 0, 1)
)  # TorchGenerator replaces it
manager = create_run_manager(
    detector, gun, "FTFP_BERT", "/process/optical/processActivation Scintillation false"
)
generator, counter = TorchGenerator(), EndCounter()
manager.SetUserAction(generator)
manager.SetUserAction(counter)
manager.BeamOn(TORCH["count"] // PHOTONS_PER_EVENT)
rows = [[*key, count] for key, count in counter.counts.most_common()]
reference = json.dumps({"geant4": str(g4.G4Version), "source": TORCH, "losses": rows})
Path(__file__).with_name("geant4").joinpath("optical/legend200_losses.json.gz").write_bytes(
    gzip.compress(reference.encode(), mtime=0)
)
