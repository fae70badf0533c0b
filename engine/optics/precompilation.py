"""Compilation of the photon kernels ahead of a simulation, while the caller does other work."""

import threading
from contextlib import suppress

from ..backends import Backend
from ..geometry.geometry import Geometry
from .config import PhysicsConfig
from .photon_kernels import PhotonKernels


def start_photon_compilation(geometry: Geometry, backend: Backend) -> threading.Thread:
    """Return a running thread that compiles the kernels of a simulation with default options.

    Such a simulation waits for this compilation instead of repeating it.
    """

    def compile_kernels() -> None:
        with suppress(Exception):  # the simulation repeats a failed step, and reports its error
            optics = PhysicsConfig.from_arguments().get_optical_model(geometry, backend)
            PhotonKernels(geometry, backend, optics.features).compile_all()

    thread = threading.Thread(target=compile_kernels, name="Compiling", daemon=True)
    thread.start()
    return thread
