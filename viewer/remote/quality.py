"""Selects the JPEG quality and the resolution at which a moving image fits a byte budget."""

from typing import NamedTuple

import numpy as np


class QualityLevel(NamedTuple):
    scale: int  # the reduction of each side
    jpeg_quality: int
    relative_size: float  # typical of the demo detectors


QUALITY_LEVELS = (
    QualityLevel(1, 85, 1.0),
    QualityLevel(1, 70, 0.69),
    QualityLevel(1, 50, 0.5),
    QualityLevel(1, 30, 0.36),
    QualityLevel(2, 80, 0.25),
    QualityLevel(2, 60, 0.16),
    QualityLevel(2, 35, 0.11),
    QualityLevel(3, 50, 0.065),
    QualityLevel(4, 50, 0.035),
    QualityLevel(6, 40, 0.016),
    QualityLevel(10, 30, 0.006),
)
TYPICAL_SIZES = np.array([level.relative_size for level in QUALITY_LEVELS])
INITIAL_BYTES_PER_PIXEL = 0.1  # at the first level
UPGRADE_MARGIN = 0.85  # of the budget; it prevents alternating between two levels
RELAXATION_RATE = 0.02  # per frame, at which a learned ratio returns to the typical one


class QualitySelector:
    """Predicts the bytes per pixel at each level, from the sizes of earlier frames."""

    def __init__(self) -> None:
        self._sizes = INITIAL_BYTES_PER_PIXEL * TYPICAL_SIZES
        self._last_index = 0

    def select_level(self, max_bytes_per_pixel: float) -> QualityLevel:
        """Return the best level that is predicted to fit, or else the last one."""
        is_upgrade = np.arange(len(QUALITY_LEVELS)) < self._last_index
        fits = self._sizes <= max_bytes_per_pixel * np.where(is_upgrade, UPGRADE_MARGIN, 1.0)
        return QUALITY_LEVELS[int(fits.argmax()) if fits.any() else -1]

    def record_size(self, level: QualityLevel, bytes_per_pixel: float) -> None:
        index = QUALITY_LEVELS.index(level)
        if index == self._last_index:  # a difference is due to the scene, and affects all levels
            ratios = self._sizes / self._sizes[index]
            typical_ratios = TYPICAL_SIZES / TYPICAL_SIZES[index]
            self._sizes = bytes_per_pixel * ratios * (typical_ratios / ratios) ** RELAXATION_RATE
        else:  # fine detail, such as wires or photons, makes the steps between levels larger
            self._sizes[index] = bytes_per_pixel
            self._sizes[:index] = np.maximum(self._sizes[:index], bytes_per_pixel)
        self._last_index = index
