"""Options of the commands that simulate photons: physics, scoring and execution."""

import re
from pathlib import Path
from typing import Any

import click
from click import option

from ...engine import InputError
from ...engine.grids.scores import QUANTITIES
from .options import backend_flags, combine_options, drop_unset_options, group_options
from .parameter_types import CORNERS, COUNT, PATH, VOXEL_COUNTS, VectorType


def _reject_count(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Any:
    if path and re.fullmatch(r"[\d_.]+(e\d+)?", str(path)) and not path.exists():
        raise InputError(
            f"--photons takes a .npy file, not a count: use --torch F.json --count {path}"
        )
    return path


source_options = combine_options(
    option(
        "--photons",
        type=PATH,
        callback=_reject_count,
        metavar="F.npy",
        help="Source: input photons, shape (N, 4, 4).",
    ),
    option("--gensteps", type=PATH, metavar="F.npy", help="Source: gensteps, shape (G, 6, 4)."),
    option(
        "--torch",
        type=PATH,
        metavar="F.json",
        help="Source: a point, beam, cone, volume or surface.",
    ),
    option("--count", type=COUNT, help="Photon count, which overrides the torch's."),
    option("--seed", type=int, metavar="S", help="Random seed. Default: the torch's, or 0."),
)

resume_option = option(
    "--resume", is_flag=True, help="Continue an interrupted run, if there is one."
)

physics_options = combine_options(
    option(
        "--sensor",
        "sensors",
        multiple=True,
        metavar="GLOB",
        help="Detect every photon that enters a matching volume.",
    ),
    option("--max-steps", type=COUNT, help="Step limit per photon. Default: 1e6."),
    option(
        "--wls-delay",
        metavar="exponential|delta",
        help="WLS time profile. Two values, joined by a comma, set WLS and WLS2.",
    ),
    option(
        "--reemission",
        is_flag=True,
        help="Apply a GDML file's REEMISSIONPROB, which Geant4 ignores.",
    ),
)

slice_option = option("--slice", type=COUNT, help="Photons per batch. Default: as memory allows.")

event_number_option = option(
    "--event-number",
    type=int,
    metavar="N",
    help="Event number, which selects an independent random stream. Default: 0.",
)

collection_option = option(
    "--collection-efficiency",
    multiple=True,
    metavar="GLOB=F.csv",
    help="Collection efficiency of the matching sensors, by local polar angle.",
)

event_options = combine_options(
    event_number_option,
    option(
        "--hits",
        type=click.Choice(["full", "merged", "counts"]),
        help="Store every hit, one per sensor and time window, or counts. Default: full.",
    ),
    option("--merge-window", type=float, metavar="NS", help="Window of --hits merged. Default: 1."),
    option(
        "--time-bins",
        type=VectorType("N,FIRST,LAST"),
        help="Time histogram of --hits counts, in ns. Default: 100,0,500.",
    ),
    collection_option,
    option("--losses", is_flag=True, help="Count the photons by fate, volume and surface."),
    option("--photon-states", is_flag=True, help="Store each photon's final state in photon.npy."),
    option("--histories", is_flag=True, help="Count each photon history, for `compare`."),
    option("--record", type=COUNT, help="Store the tracks of a random sample of N photons."),
    slice_option,
    option("--parquet", is_flag=True, help="Also write the hits as hit.parquet."),
    option("--overwrite", is_flag=True, help="Replace an existing event."),
)

score_options = combine_options(
    option(
        "--score",
        multiple=True,
        type=click.Choice(list(QUANTITIES)),
        help="Quantity to accumulate in a voxel grid.",
    ),
    option("--score-box", type=CORNERS, help="Bounds of the score grid. Default: the world's."),
    option("--score-region", metavar="GLOB", help="Score in the bounding box of these volumes."),
    option("--score-voxels", type=VOXEL_COUNTS, help="Score voxels per axis. Default: 32."),
)


def _parse_device_indices(text: str) -> list[int]:
    try:
        return [int(index) for index in text.split(",")]
    except ValueError:
        raise ValueError(f"it must be GPU indices, such as 0,1, not '{text}'") from None


# The back end is passed by name, because workers may have one that this machine lacks.
execution_options = group_options(
    "execution",
    lambda backend_name, **options: drop_unset_options({"backend": backend_name, **options}),
    backend_flags,
    option(
        "--devices",
        type=_parse_device_indices,
        metavar="0,1,...",
        help="Distribute the work over these GPUs.",
    ),
    option(
        "--scheduler",
        metavar="ADDRESS",
        help="Distribute the work over this Dask scheduler's workers.",
    ),
    option(
        "--wait",
        type=float,
        metavar="SECONDS",
        help="Timeout while no worker is available. Default: 30.",
    ),
)
