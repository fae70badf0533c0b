"""The scheduling of render passes within the frame budget."""

import pytest

from rayloupe.viewer.display.refinement import TRACING_SECONDS, Refinement


@pytest.mark.parametrize("seconds_per_ray", [1e-9, 1e-6])
def test_passes_fit_the_frame_budget_and_cover_every_sample(seconds_per_ray):
    size = (1280, 720)
    refinement = Refinement(4)

    def run_pass():
        render_pass = refinement.get_next_pass(size)
        refinement.record_pass(render_pass, render_pass.rays * seconds_per_ray)
        return render_pass

    for _ in range(20):
        refinement.restart()
        moving_pass = run_pass()
    assert (moving_pass.size == size) == (seconds_per_ray < 1e-8)
    rows = [(0, row) for row in moving_pass.rows if moving_pass.size == size]
    while not refinement.is_complete:
        render_pass = run_pass()
        assert render_pass.rays * seconds_per_ray < 1.3 * TRACING_SECONDS
        rows += [(render_pass.sample, row) for row in render_pass.rows]
    assert rows == [(sample, row) for sample in range(4) for row in range(720)]
