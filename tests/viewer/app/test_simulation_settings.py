"""The settings of the Simulate panel."""

import shlex
from dataclasses import replace

from rayloupe.engine import apply_overrides
from rayloupe.viewer.cli.simulation import simulate as simulate_command


def test_settings_cover_every_option_of_the_simulate_command(driver):
    document = driver.app.document
    settings = replace(
        driver.app.simulation.settings,
        file="photons.npy",
        seed=1,
        event_number=4,
        sensors=("Wall*", "W?lls"),
        time_bins=(7, 0, 100),
        histories=True,
        losses=True,
        photon_states=True,
        collection_efficiency=("Walls=angles.csv",),
        merge_window=2.0,
        max_steps=50,
        wls_delay="delta",
        reemission=True,
        slice=200,
        overwrite=True,
        parquet=True,
    )
    geometry = apply_overrides(document.geometry, "Liquid.ABSLENGTH=9")
    geometry = replace(geometry, load_options={"setup": "A", "tessellate": ("b",)})
    flags = set()
    for source, hits in {"Torch": "counts", "Track": "merged", "Photons": "full"}.items():
        command = replace(settings, source=source, hits=hits).format_command(
            geometry, document.backend
        )
        flags |= {argument.partition("=")[0] for argument in shlex.split(command)}
    missing = {option.name for option in simulate_command.params if not flags & set(option.opts)}
    execution_options = {"as_json", "cache", "threads", "devices", "scheduler", "wait", "resume"}
    map_panel_options = {"score", "score_box", "score_region", "score_voxels"}
    assert missing == {"geometry", "properties"} | execution_options | map_panel_options
