"""The scorer that stores the final state of every primary."""

import numpy as np

from ...backends import Backend, KernelArguments, RawPointer
from ...core.arrays import DeviceArray
from ...execution.workload import Arrays
from ...transport.scorer import Scorer


class PhotonStateScorer(Scorer):
    """Produces the rows `photon`."""

    field_name = "photon_states"

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._photons: DeviceArray = None

    def begin_batch(self, batch: range) -> None:
        self._photons = self._backend.zeros((len(batch), 4, 4), np.float32)

    def create_arguments(self) -> KernelArguments:
        return KernelArguments("PhotonStateScorer", photons=RawPointer(self._photons))

    def end_batch(self) -> Arrays:
        return {"photon": self._backend.to_host_async(self._photons, np.float32)}
