"""Encodes the difference between a frame and the one that a client has."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ...engine.core.arrays import Array
from ...engine.core.optional_imports import require_extra
from .protocol import Patch
from .quality import QUALITY_LEVELS, QualityLevel, QualitySelector

with require_extra("web", "streaming to a browser needs simplejpeg"):
    import simplejpeg  # unlike Pillow's encoder, it releases the GIL

ROW_GAP = 32  # unchanged rows that separate two patches
MAX_IMMEDIATE_LOSSLESS_PIXELS = 40_000  # covers a tooltip or a row of a panel
MIN_STRIP_ROWS = 8
MAX_STRIP_PIXELS = 400_000  # its encoding delays the response to new input by about 20 ms
STILL_SECONDS = 0.1  # without a change, after which a region is refined
MAX_OVERSHOOT = 1.6  # of the budget, beyond which a frame is encoded again


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def pixel_count(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def union(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


@dataclass(frozen=True, eq=False)
class Frame:
    rgbx: Array  # (H, W, 4) uint8, never modified
    viewport: Box
    is_complete: bool = True  # whether the viewport's image has all of its samples
    input_serial: int = 0  # of the last Move that it reflects

    @property
    def size(self) -> tuple[int, int]:
        return self.rgbx.shape[1], self.rgbx.shape[0]

    @property
    def regions(self) -> list[Box]:
        """The viewport and the strips around it. No patch spans two, so panels stay sharp."""
        width, height = self.size
        left, top, right, bottom = self.viewport
        boxes = (
            Box(0, 0, width, top),
            Box(0, top, left, bottom),
            Box(right, top, width, bottom),
            Box(0, bottom, width, height),
            self.viewport,
        )
        return [box for box in boxes if min(box.size) > 0]


EncodedPatch = tuple[Patch, bytes]


def _create_patch(
    box: Box, scale: int, image_format: Literal["jpeg", "webp"], data: bytes
) -> EncodedPatch:
    return Patch(box.left, box.top, *box.size, scale, image_format, len(data)), data


def _wrap_image(frame: Frame) -> Image.Image:
    return Image.frombuffer("RGBX", frame.size, frame.rgbx, "raw", "RGBX", 0, 1)


def _encode_lossless(frame: Frame, box: Box) -> EncodedPatch:
    file = io.BytesIO()
    # At its lowest effort, WebP is both faster and smaller than PNG.
    _wrap_image(frame).crop(box).save(file, "webp", lossless=True, method=0, quality=0)
    return _create_patch(box, 1, "webp", file.getvalue())


def _encode_lossy(frame: Frame, box: Box, level: QualityLevel) -> EncodedPatch:
    pixels = frame.rgbx[box.slices]
    if level.scale > 1:
        pixels = np.asarray(_wrap_image(frame).reduce(level.scale, box))
    data = simplejpeg.encode_jpeg(pixels, level.jpeg_quality, "RGBX", "420", fastdct=True)
    return _create_patch(box, level.scale, "jpeg", data)


def _find_changed_boxes(frame: Frame, previous: Frame, region: Box) -> Iterator[Box]:
    new, old = (item.rgbx.view(np.uint32)[(*region.slices, 0)] for item in (frame, previous))
    is_changed = new != old
    rows = np.flatnonzero(is_changed.any(axis=1))
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > ROW_GAP) + 1) if len(rows) else ():
        top, bottom = int(run[0]), int(run[-1]) + 1
        columns = region.left + np.flatnonzero(is_changed[top:bottom].any(axis=0))
        yield Box(int(columns[0]), region.top + top, int(columns[-1]) + 1, region.top + bottom)


def count_bytes(patches: list[EncodedPatch]) -> int:
    return sum(patch.byte_count for patch, _ in patches)


class FrameEncoder:
    """Tracks the image that one client has, and which parts of it are lossy. Times are in s."""

    def __init__(self) -> None:
        self.frame: Frame | None = None
        self._lossy_boxes: dict[Box, tuple[Box, float]] = {}  # by region, with the time of change
        self._quality = QualitySelector()
        self._lossless_bytes_per_pixel = 1.0

    @property
    def is_exact(self) -> bool:
        return self.frame is not None and self.frame.is_complete and not self._lossy_boxes

    def encode_changes(self, frame: Frame, byte_budget: float, now: float) -> list[EncodedPatch]:
        """Return the patches that turn the previous frame into `frame`, in about `byte_budget`."""
        previous = self.frame
        self.frame = frame
        if previous is None or previous.regions != frame.regions:
            self._lossy_boxes = {}
            changes = [(region, region) for region in frame.regions]
        else:
            changes = [
                (region, box)
                for region in frame.regions
                for box in _find_changed_boxes(frame, previous, region)
            ]
        patches: list[EncodedPatch] = []
        lossy_boxes = []
        for region, box in sorted(changes, key=lambda change: change[1].pixel_count):
            if box.pixel_count <= MAX_IMMEDIATE_LOSSLESS_PIXELS:
                patch = _encode_lossless(frame, box)
                if count_bytes([*patches, patch]) <= byte_budget / 2:
                    patches.append(patch)
                    continue
            lossy_boxes.append(box)
            earlier_box, _ = self._lossy_boxes.get(region, (box, now))
            self._lossy_boxes[region] = box.union(earlier_box), now
        if lossy_boxes:
            remaining_budget = byte_budget - count_bytes(patches)
            patches += self._encode_within_budget(frame, lossy_boxes, remaining_budget)
        return patches

    def _encode_within_budget(
        self, frame: Frame, boxes: list[Box], byte_budget: float
    ) -> list[EncodedPatch]:
        pixel_count = sum(box.pixel_count for box in boxes)
        while True:
            level = self._quality.select_level(byte_budget / pixel_count)
            patches = [_encode_lossy(frame, box, level) for box in boxes]
            byte_count = count_bytes(patches)
            self._quality.record_size(level, byte_count / pixel_count)
            if byte_count < MAX_OVERSHOOT * byte_budget or level is QUALITY_LEVELS[-1]:
                return patches

    def _get_refinement_times(self) -> dict[Box, float]:
        frame = self.frame
        return {
            region: change_time + STILL_SECONDS
            for region, (_, change_time) in self._lossy_boxes.items()
            if frame and (frame.is_complete or region != frame.viewport)
        }

    @property
    def refinement_time(self) -> float:
        """The time from which `encode_refinement` has a patch; infinite if it has none."""
        return min(self._get_refinement_times().values(), default=np.inf)

    def encode_refinement(self, byte_budget: float) -> EncodedPatch:
        """Return a lossless strip of the region that has been still for the longest time."""
        assert self.frame
        times = self._get_refinement_times()
        region = min(times, key=times.__getitem__)
        box, change_time = self._lossy_boxes.pop(region)
        pixel_count = min(byte_budget / self._lossless_bytes_per_pixel, MAX_STRIP_PIXELS)
        row_count = max(int(pixel_count / box.size[0]), MIN_STRIP_ROWS)
        strip = box._replace(bottom=min(box.top + row_count, box.bottom))
        if strip != box:
            self._lossy_boxes[region] = box._replace(top=strip.bottom), change_time
        patch = _encode_lossless(self.frame, strip)
        # The estimate falls slowly, because a detector often follows a strip of plain background.
        self._lossless_bytes_per_pixel = max(
            patch[0].byte_count / strip.pixel_count, self._lossless_bytes_per_pixel / 1.5, 0.25
        )
        return patch
