"""Write random geometries, and Geant4's reference rays for them, to the directory geant4/.

python make_geant4_answers.py PYTHON_WITH_GEANT4 G4RAYS_SCRIPT
"""

import gzip
import subprocess
import sys
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent
sys.path.insert(0, str(DATA_DIRECTORY.parent))

from support.random_gdml import COMPOSITES, PRIMITIVES, generate_random_solids  # noqa: E402
from support.random_repeats import generate_random_repeats  # noqa: E402

CASES = {
    "primitives": generate_random_solids(2, PRIMITIVES * 2),
    "composites": generate_random_solids(0, COMPOSITES * 6),
    "repeats": generate_random_repeats(0),
}

for name, text in CASES.items():
    gdml_path = DATA_DIRECTORY / "geant4" / f"{name}.gdml.gz"
    gdml_path.write_bytes(gzip.compress(text.encode(), mtime=0))
    rays_path = gdml_path.with_name(f"{name}.rays.npz")
    subprocess.run([*sys.argv[1:], gdml_path, rays_path, "-n", "2500"], check=True)
