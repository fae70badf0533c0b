"""The registered readers, and the selection of one for a path."""

from pathlib import Path

from ..core.errors import InputError
from .base import Reader
from .csgfoundry.reader import CSGFOUNDRY_READER
from .demo import DEMO_READER, DEMO_SCALES
from .gdml.reader import GDML_READER
from .mesh.reader import MESH_READER
from .saved_geometry import MANIFEST_FILE

# In order of priority. GDML is last, because it accepts a file with any suffix.
READERS = [DEMO_READER, CSGFOUNDRY_READER, MESH_READER, GDML_READER]


def register_reader(reader: Reader) -> None:
    """Add `reader`, with priority over all readers that are already registered."""
    READERS.insert(0, reader)


def find_reader(name: str) -> Reader:
    """Return the first reader that accepts the path or demo `name`, or raise InputError."""
    path = Path(name).expanduser()
    for reader in READERS:
        if reader.can_read(path):
            return reader
    if not path.exists():
        hint = f" (the demos are {' and '.join(DEMO_SCALES)})" if name.startswith("demo") else ""
        raise InputError(f"{name}: no such file or directory{hint}")
    formats = ", ".join(reader.name for reader in READERS)
    raise InputError(
        f"{path}: not a saved geometry (no {MANIFEST_FILE}) or any other supported input: {formats}"
    )
