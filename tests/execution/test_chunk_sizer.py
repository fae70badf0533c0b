"""Adaptive chunk sizes."""

from rayloupe.engine.execution.chunk_sizer import ChunkSizer

ITEMS_PER_SECOND = 32768


def run_chunks(sizer, chunk_count):
    sizes = []
    for _ in range(chunk_count):
        sizes.append(sizer.get_chunk_size())
        sizer.record_timing(sizes[-1], sizes[-1] / ITEMS_PER_SECOND)
    return sizes


def test_chunks_grow_until_they_take_one_second():
    assert run_chunks(ChunkSizer(100), 5) == [100, 800, 6400, ITEMS_PER_SECOND, ITEMS_PER_SECOND]


def test_chunks_do_not_shrink_below_the_minimum():
    sizer = ChunkSizer(100)
    run_chunks(sizer, 5)
    sizer.record_timing(100, seconds=1000)
    assert sizer.get_chunk_size() == 100
