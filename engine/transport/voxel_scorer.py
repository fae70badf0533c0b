"""Scoring of track lengths and track ends in voxels, by cuda/transport/voxel_scoring.h."""

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants
from ..execution.workload import Arrays
from ..grids.scores import FATE_OF_SCORE, LENGTH, ScoreConfig
from .scorer import Scorer, TallyBuffer


class VoxelScorer(Scorer):
    """Produces the tally `scores`, which `ScoreConfig.create_grids` converts."""

    field_name = "voxels"

    def __init__(self, backend: Backend, config: ScoreConfig) -> None:
        self._config = config
        self._sums = TallyBuffer(backend, (config.word_count,))

    def create_arguments(self) -> KernelArguments:
        config = self._config
        constants = get_constants()
        sums_by_name = self._sums.array.reshape(len(config.names), -1)
        track_lengths = None
        track_ends = [None] * constants["MAX_FATES"]
        for index, name in enumerate(config.names):
            if name == LENGTH:
                track_lengths = sums_by_name[index]
            else:
                track_ends[constants[FATE_OF_SCORE[name]]] = sums_by_name[index]
        return KernelArguments(
            "VoxelScorer",
            voxels=config.voxels.create_struct(),
            batch_count=config.batches,
            units_per_mm=config.units_per_mm,
            track_lengths=track_lengths,
            track_ends=track_ends,
        )

    def take_tallies(self) -> Arrays:
        return {"scores": self._sums.take()}
