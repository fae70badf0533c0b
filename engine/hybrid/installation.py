"""Location of geant4-pybind and Geant4's data sets, without importing or downloading them."""

import os
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from ..core.errors import MissingRequirementError
from ..optics.measured.data_files import find_newest_data_set, get_default_data_directory

# Environment variable -> NAME, for a data set in the directory NAME<version> or G4NAME<version>.
REQUIRED_DATA_SETS = {
    "G4LEDATA": "EMLOW",
    "G4ENSDFSTATEDATA": "ENSDFSTATE",
    "G4PARTICLEXSDATA": "PARTICLEXS",
    "G4LEVELGAMMADATA": "PhotonEvaporation",
    "G4SAIDXSDATA": "SAIDDATA",
}
OPTIONAL_DATA_SETS = {
    "G4NEUTRONHPDATA": "NDL",
    "G4RADIOACTIVEDATA": "RadioactiveDecay",
    "G4ABLADATA": "ABLA",
    "G4INCLDATA": "INCL",
    "G4PIIDATA": "PII",
    "G4REALSURFACEDATA": "RealSurface",
}
HEADER = Path(__file__).with_name("rayloupe.h")


def require_bindings() -> None:
    if find_spec("geant4_pybind") is None:
        raise MissingRequirementError("geant4-pybind is required: install the [geant4] extra")


def get_data_environment(data: str | PathLike[str] | None = None) -> dict[str, str]:
    """Return the environment variables of the Geant4 process.

    `data` is the directory of the data sets, or Geant4's installation prefix. It overrides the
    variables of individual data sets.
    """
    directory = Path(data).expanduser().absolute() if data else get_default_data_directory()
    # Without GEANT4_DATA_DIR, importing geant4-pybind downloads the data sets.
    environment = {**os.environ, "GEANT4_DATA_DIR": str(directory)}
    missing_names = []
    for variable, name in (REQUIRED_DATA_SETS | OPTIONAL_DATA_SETS).items():
        if not data and variable in environment and Path(environment[variable]).is_dir():
            environment[variable] = str(Path(environment[variable]).absolute())
        elif path := find_newest_data_set(directory, name):
            environment[variable] = str(path)
        elif variable in REQUIRED_DATA_SETS:
            missing_names.append(name)
    if missing_names:
        packages = " ".join(f"geant4-data-{name.lower()}" for name in missing_names)
        raise MissingRequirementError(
            f"Geant4's data sets {', '.join(missing_names)} are not in {directory}, and are not "
            "downloaded automatically. Set --data or GEANT4_DATA_DIR to their directory, or "
            f"install them: micromamba create -p DIRECTORY -c conda-forge {packages}"
        )
    return environment
