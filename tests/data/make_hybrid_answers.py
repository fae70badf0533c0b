"""Track the photons of the cases in support/tanks.py with Geant4, and save a summary of the hits.

From the tests directory, with Geant4's data sets installed: python -m data.make_hybrid_answers
"""

import json
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from rayloupe.engine.hybrid.installation import get_data_environment
from rayloupe.engine.hybrid.protocol import ParticleGun
from support.optics import HC
from support.tanks import CASES, QUANTILES, QUANTITIES, REFERENCE_PATH, summarize_events

EVENT_COUNT = 1000
OPTICAL_PHOTON_PDG = -22


def simulate_reference(case):
    import geant4_pybind as g4

    from rayloupe.engine.hybrid.toolkit import Detector
    from rayloupe.engine.hybrid.worker import create_run_manager

    hits = []
    events = []

    class WallDetector(g4.G4VSensitiveDetector):
        def ProcessHits(self, step, _):
            if step.GetTrack().GetDefinition().GetPDGEncoding() == OPTICAL_PHOTON_PDG:
                end_point = step.GetPostStepPoint()
                energy = step.GetPreStepPoint().GetKineticEnergy() / g4.eV
                hits.append((end_point.GetGlobalTime(), HC / energy, end_point.GetPosition().z))
            return True

    class InstrumentedDetector(Detector):
        def ConstructSDandField(self):
            g4.G4LogicalVolumeStore.GetInstance().GetVolume("Walls").SetSensitiveDetector(walls)

    walls = WallDetector("walls")

    gdml, gun = CASES[case]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "tank.gdml")
        path.write_text(gdml)
        manager = create_run_manager(
            InstrumentedDetector(str(path)),
            ParticleGun.from_arguments(**gun),
            "FTFP_BERT",
            "/process/optical/boundary/setInvokeSD true",
            "/process/optical/scintillation/setFiniteRiseTime true",
        )
    # Otherwise the energy of each absorbed photon produces scintillation light.
    g4.G4UImanager.GetUIpointer().ApplyCommand("/process/inactivate Scintillation opticalphoton")
    g4.G4Random.setTheSeed(1)
    for _ in range(EVENT_COUNT):
        manager.BeamOn(1)
        events.append(np.array(hits).reshape(-1, 3))
        hits.clear()
    # The offset keeps a bin edge from coinciding with a wall, where many hits have the same value.
    quantiles = np.quantile(np.concatenate(events), QUANTILES, axis=0).T.round(3) - 5e-4
    edges = {
        name: np.unique(values).round(4).tolist()
        for name, values in zip(QUANTITIES, quantiles, strict=True)
    }
    return {"geant4": g4.G4VERSION_NUMBER} | summarize_events(events, edges)


if __name__ == "__main__":
    os.environ |= get_data_environment()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        references = dict(zip(CASES, pool.map(simulate_reference, CASES), strict=True))
    REFERENCE_PATH.write_text(json.dumps(references, separators=(",", ":")) + "\n")
