"""The `map` command."""

from typing import Any

import click
import numpy as np
from click import option

from ... import engine
from ...engine import LightMap
from .options import GeometryLoader, add_geometry_argument, drop_unset_options, json_option
from .output import log_summary_backend, open_progress_bar, print_json, report_error_notes
from .parameter_types import CORNERS, COUNT, PATH, VOXEL_COUNTS
from .simulation_options import (
    collection_option,
    execution_options,
    physics_options,
    resume_option,
    slice_option,
)


def _summarize_map(result: LightMap) -> dict[str, Any]:
    """Return the object that --json prints."""
    photon_count = int(result.born.sum())
    emitting_values = result.values[result.born > 0]
    probability = None
    if photon_count:
        probability = {
            "mean": int(result.arrays["detected"].sum()) / photon_count,
            "least": float(np.min(emitting_values)),
            "most": float(np.max(emitting_values)),
        }
    return {
        "voxels": result.shape,
        "low": result.low,
        "high": result.high,
        "lit_voxels": emitting_values.size,
        "born": photon_count,
        "sensors": result.sensor_count,
        "probability": probability,
        **result.details,
    }


@click.command("map")
@option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    metavar="MAP",
    help="Map to write: F.h5, F.npy, a directory, or F.root for LArSoft.",
)
@option("--box", type=CORNERS, help="Bounds of the map. Default: those of the emitting volumes.")
@option("--region", metavar="GLOB", help="Map the bounding box of these volumes.")
@option("--voxels", type=VOXEL_COUNTS, help="Voxels per axis. Default: 32.")
@option("--photons", type=COUNT, help="Photons per voxel. Default: 1000.")
@option(
    "--born-in",
    multiple=True,
    metavar="GLOB",
    help="Volumes that emit photons. Default: all scintillators.",
)
@option("--wavelength", type=float, metavar="NM", help="Default: each material's spectrum.")
@option(
    "--per-sensor/--no-per-sensor",
    default=True,
    help="Store each sensor's map as well as the total. Default: on.",
)
@option("--seed", type=int, metavar="S", help="Random seed. Default: 0.")
@physics_options
@collection_option
@slice_option
@option(
    "--channel-order",
    metavar="-z,-y,-x",
    help="Sort keys that number the channels in F.root, or `index`. Default: LArSoft's, as shown.",
)
@resume_option
@option("--overwrite", is_flag=True, help="Replace an existing map.")
@json_option
@add_geometry_argument()
@execution_options
def light_map(
    load_geometry: GeometryLoader, execution: dict[str, Any], as_json: bool, **options: Any
) -> None:
    """Compute the detection probability of photons emitted in each voxel."""
    with report_error_notes(), open_progress_bar("photons") as progress:
        result = engine.light_map(
            load_geometry(), progress=progress, **execution, **drop_unset_options(options)
        )
    summary = _summarize_map(result)
    log_summary_backend(summary)
    if as_json:
        print_json(summary)
        return
    print(
        f"{summary['born']:,} photons emitted in {summary['lit_voxels']:,} of "
        f"{result.values.size:,} voxels, in {summary['seconds']:.3g} s"
    )
    if probability := summary["probability"]:
        print(
            "detection probability {mean:.4g}, from {least:.4g} to {most:.4g}".format(**probability)
        )
