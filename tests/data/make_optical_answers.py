"""Write Geant4's photon histories for the cases in geant4/optical. geant4-config must be on PATH.

python make_optical_answers.py G4PHOTONS_DIRECTORY DETECTOR_GDML_DIRECTORY [NAME...]
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent
sys.path[:0] = [str(DATA_DIRECTORY.parent), sys.argv[1]]

import g4photons  # noqa: E402

from rayloupe.engine.readers.demo import generate_demo_gdml  # noqa: E402
from support.optics import create_beam_torch, create_point_torch, create_surface_cases  # noqa: E402

SOURCES = {
    "sipm_8x8_csi": create_point_torch(300_000, (0.5, 0.5, 4), (400, 600)),
    "wls_box": create_point_torch(300_000, (300, -200, 6400), (120, 480)),
    "epic_drich": create_beam_torch(
        300_000, (776.5, 402.6, 2590), (0.7621, 0.44, -0.475), radius=10
    ),
    "legend200": create_point_torch(200_000, (60, 60, 500), (125, 131)),
    "sphere": create_point_torch(300_000),
}


def read_detector_gdml(name):
    path = next(Path(sys.argv[2]).glob(f"{name}.gdml*"))
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode()


texts = dict(create_surface_cases())
for name in sys.argv[3:] or [*texts, *SOURCES]:
    source = SOURCES.get(name, create_point_torch(200_000, (2, -3, 9), (400, 480)))
    source |= {"seed": 1, "polarisation": "random"}
    with tempfile.TemporaryDirectory() as directory:
        gdml = Path(directory, "case.gdml")
        gdml.write_text(
            texts.get(name)
            or (generate_demo_gdml(1) if name == "sphere" else read_detector_gdml(name))
        )
        fates, metadata = g4photons.simulate(gdml, g4photons.make_photons(source))
    reference = json.dumps({"source": source} | metadata | g4photons.summarise(fates))
    (DATA_DIRECTORY / f"geant4/optical/{name}.json.gz").write_bytes(
        gzip.compress(reference.encode(), mtime=0)
    )
