"""Write Geant4's results for the cases in support/measured_surfaces.py to geant4/surfaces.json.gz.

python make_surface_answers.py G4PHOTONS_DIRECTORY [NAME...]

geant4-config must be on PATH, and G4REALSURFACEDATA must be set.
"""

import gzip
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

DATA_DIRECTORY = Path(__file__).parent
OUTPUT_PATH = DATA_DIRECTORY / "geant4/surfaces.json.gz"
sys.path.insert(0, str(DATA_DIRECTORY.parent))

from support import measured_surfaces  # noqa: E402

# Text to insert before each line of g4photons.cc. The program then accepts dichroic and coated
# surfaces, and records the final direction and polarisation.
INSERTIONS = {
    "#include <G4OpticalPhoton.hh>": "#include <G4OpticalSurface.hh>",
    "};\n\nG4ThreeVector vec(": "double direction[3], polarisation[3];",
    "    case SameMaterial:": """case Dichroic:
        case CoatedDielectricRefraction:
        case CoatedDielectricFrustratedTransmission:""",
    "    case FresnelReflection:": "case CoatedDielectricReflection:",
    # GDML cannot name the coated type, and reads the dichroic file only for some models.
    "    // Without this constant": """
        for (auto* property : *G4SurfaceProperty::GetSurfacePropertyTable()) {
          auto* table = static_cast<G4OpticalSurface*>(property)->GetMaterialPropertiesTable();
          if (table && table->GetProperty("COATEDRINDEX")) property->SetType(coated);
          if (property->GetType() == dielectric_dichroic) property->SetType(dielectric_dichroic);
        }""",
    # Total reflection at a coated surface leaves a polarisation of NaN, which is replaced here.
    "    fate.time = ": """
        if (std::isnan(post->GetPolarization().x())) {
          const auto* pre = step->GetPreStepPoint();
          const auto normal = (post->GetMomentumDirection() - pre->GetMomentumDirection()).unit();
          const auto field = 2 * pre->GetPolarization().dot(normal) * normal;
          step->GetPostStepPoint()->SetPolarization(field - pre->GetPolarization());
          step->GetTrack()->SetPolarization(field - pre->GetPolarization());
        }
        for (int axis = 0; axis < 3; ++axis) {
          fate.direction[axis] = post->GetMomentumDirection()[axis];
          fate.polarisation[axis] = post->GetPolarization()[axis];
        }""",
}


def import_extended_g4photons(directory):
    original_directory = Path(sys.argv[1])
    source = (original_directory / "g4photons.cc").read_text()
    for line, insertion in INSERTIONS.items():
        assert source.count(line) == 1, line
        source = source.replace(line, f"{insertion}\n{line}")
    (directory / "g4photons.cc").write_text(source)
    (directory / "g4photons.py").write_text((original_directory / "g4photons.py").read_text())
    sys.path.insert(0, str(directory))
    module = importlib.import_module("g4photons")
    module.FATE = np.dtype([*module.FATE.descr, ("direction", "f8", 3), ("polarisation", "f8", 3)])
    return module


cases = measured_surfaces.create_measured_cases()
answers = json.loads(gzip.decompress(OUTPUT_PATH.read_bytes())) if sys.argv[2:] else {}
with tempfile.TemporaryDirectory() as directory:
    g4photons = import_extended_g4photons(Path(directory))
    gdml_path, dichroic_path = Path(directory, "case.gdml"), Path(directory, "dichroic.dat")
    dichroic_path.write_text(measured_surfaces.DICHROIC_TEXT)
    os.environ["G4DICHROICDATA"] = str(dichroic_path)
    for name in sys.argv[2:] or cases:
        gdml_path.write_text(cases[name].gdml)
        fates, metadata = g4photons.simulate(gdml_path, g4photons.make_photons(cases[name].torch))
        summary = g4photons.summarise(fates)
        hits = fates[fates["flag"] == g4photons.FLAGS.index("SD")]
        histograms = measured_surfaces.compute_hit_histograms(
            hits["direction"], hits["polarisation"], hits["time"]
        )
        answers[name] = {
            **{key: metadata[key] for key in ("geant4", "photons")},
            **{key: summary[key] for key in ("min_count", "other", "histories")},
            "histograms": {key: counts.astype(int).tolist() for key, counts in histograms.items()},
        }
        OUTPUT_PATH.write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))
