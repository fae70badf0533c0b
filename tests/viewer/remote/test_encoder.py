"""A client that applies every patch ends with the exact frame, and receives only what changed."""

import numpy as np
import pytest

pytest.importorskip("simplejpeg")
pytest.importorskip("aiohttp")

from rayloupe.viewer.benchmarks.web_client import decode_patches
from rayloupe.viewer.remote.encoder import STILL_SECONDS, Box, Frame, FrameEncoder, count_bytes
from rayloupe.viewer.remote.protocol import Update

VIEWPORT = Box(101, 23, 598, 377)
BUDGET = 20_000


def create_frame(seed, size=(701, 400), **options):
    rgbx = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 4), dtype=np.uint8)
    return Frame(rgbx, VIEWPORT, **options)


def change_box(frame, box):
    rgbx = frame.rgbx.copy()
    rgbx[box.slices] ^= 0x55
    return Frame(rgbx, frame.viewport)


def draw_patches(canvas, patches):
    update = Update(0, (0, 0), [patch for patch, _ in patches], False, 0)
    images = decode_patches(update, b"".join(data for _, data in patches))
    for patch, image in zip(update.patches, images, strict=True):
        enlarged = image.repeat(patch.scale, 0).repeat(patch.scale, 1)
        rows = slice(patch.top, patch.top + patch.height)
        columns = slice(patch.left, patch.left + patch.width)
        canvas[rows, columns] = enlarged[: patch.height, : patch.width]


def refine_completely(encoder):
    patches = []
    while not encoder.is_exact:
        patches.append(encoder.encode_refinement(5 * BUDGET))
    return patches


@pytest.mark.parametrize("seed", range(3))
def test_image_becomes_exact_after_any_changes(seed):
    rng = np.random.default_rng(seed)
    encoder = FrameEncoder()
    frame = create_frame(seed)
    canvas = np.zeros((400, 701, 3), np.uint8)
    for step in range(8):
        draw_patches(canvas, encoder.encode_changes(frame, rng.choice([3000, BUDGET]), step))
        if not encoder.is_exact and rng.random() < 0.6:  # a refinement that is interrupted
            draw_patches(canvas, [encoder.encode_refinement(BUDGET)])
        (left, right), (top, bottom) = np.sort(rng.integers([[702], [401]], size=(2, 2)))
        frame = change_box(frame, Box(left, top, right, bottom))
    draw_patches(canvas, refine_completely(encoder))
    np.testing.assert_array_equal(canvas, encoder.frame.rgbx[..., :3])


def test_only_changes_are_sent_and_small_ones_are_lossless():
    encoder = FrameEncoder()
    frame = create_frame(0)
    encoder.encode_changes(frame, BUDGET, 0)
    refine_completely(encoder)
    assert encoder.encode_changes(change_box(frame, Box(0, 0, 0, 0)), BUDGET, 1) == []
    frame = change_box(change_box(frame, Box(200, 50, 230, 60)), Box(300, 300, 301, 301))
    patches = [patch for patch, _ in encoder.encode_changes(frame, BUDGET, 2)]
    assert [(p.left, p.top, p.width, p.height, p.format) for p in patches] == [
        (300, 300, 1, 1, "webp"),
        (200, 50, 30, 10, "webp"),
    ]
    assert encoder.is_exact


@pytest.mark.parametrize("budget", [5_000, 20_000, 80_000])
def test_moving_image_fits_the_budget(budget):
    encoder = FrameEncoder()
    sizes = [count_bytes(encoder.encode_changes(create_frame(n), budget, n)) for n in range(8)]
    assert budget / 4 < np.median(sizes[3:]) < 1.3 * budget


def test_viewport_is_refined_only_when_it_is_still_and_complete():
    encoder = FrameEncoder()
    frame = create_frame(0, is_complete=False)
    encoder.encode_changes(frame, BUDGET, 5.0)
    assert encoder.refinement_time == 5.0 + STILL_SECONDS
    while encoder.refinement_time < np.inf:
        patch, _ = encoder.encode_refinement(10 * BUDGET)
        assert patch.width != VIEWPORT.size[0]
    assert not encoder.is_exact
    assert encoder.encode_changes(Frame(frame.rgbx, VIEWPORT), BUDGET, 6.0) == []
    assert {patch.width for patch, _ in refine_completely(encoder)} == {VIEWPORT.size[0]}
