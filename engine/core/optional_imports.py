"""Error reporting for optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import MissingRequirementError


@contextmanager
def require_extra(extra: str, reason: str) -> Iterator[None]:
    """Convert an ImportError to a MissingRequirementError that names the package extra `extra`.

    `reason` names the feature and its dependency, such as "HDF5 needs h5py".
    """
    try:
        yield
    except ImportError as error:
        raise MissingRequirementError(f"{reason}: install the [{extra}] extra") from error
