"""Check each overlap's witness point with Geant4: python benchmarks/overlaps.py FILE...

This needs geant4-pybind. To compare run times: rayloupe bench FILE... --only geant4.overlaps
"""

import multiprocessing
import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

from rayloupe import engine
from rayloupe.engine.diagnostics.benchmarks.geant4 import unpack_gdml
from rayloupe.engine.geometry.tree import get_ancestry


def get_witness(geometry, overlap):
    """Return the mother's name, the point in its frame, and the daughters that must contain it."""
    mother = geometry.placed(get_ancestry(geometry, geometry.find(overlap.a).id)[-2].id)
    point = np.linalg.solve(mother.matrix[:, :3], overlap.point - mother.matrix[:, 3])
    daughter_names = [overlap.a_volume]
    if overlap.kind == "sibling":
        daughter_names.append(overlap.b_volume)
    return geometry.volumes[mother.volume].name, point.tolist(), daughter_names


def collect_logical_volumes(world):
    """Return each G4LogicalVolume under `world`, with its daughters, by name."""
    logicals = {}
    pending = [world]
    while pending:
        logical = pending.pop()
        name = str(logical.GetName())
        if name not in logicals:
            daughters = [logical.GetDaughter(i) for i in range(logical.GetNoDaughters())]
            logicals[name] = logical, daughters
            pending += [daughter.GetLogicalVolume() for daughter in daughters]
    return logicals


def count_names(names):
    return Counter(str(name).removesuffix("_refl") for name in names)


def count_confirmed_witnesses(directory, gdml_name, witnesses):
    """Return how many results of `get_witness` Geant4 confirms. Run this in a child process."""
    os.chdir(directory)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ.setdefault("GEANT4_DATA_DIR", os.devnull)  # otherwise the import offers a download
    import geant4_pybind as g4

    parser = g4.G4GDMLParser()
    parser.SetStripFlag(False)
    parser.Read(gdml_name, False)
    logicals = collect_logical_volumes(parser.GetWorldVolume().GetLogicalVolume())

    def contains_point(daughter, point):
        local_point = point - daughter.GetTranslation()
        local_point.transform(daughter.GetObjectRotationValue().inverse())
        return daughter.GetLogicalVolume().GetSolid().Inside(local_point) == g4.kInside

    def is_confirmed(mother_name, position, expected_names):
        point = g4.G4ThreeVector(*position)
        if mother_name not in logicals:  # only its mirror image is placed
            mother_name = f"{mother_name}_refl"
            point = g4.G4ThreeVector(point.x, point.y, -point.z)
        mother, daughters = logicals[mother_name]
        is_protrusion = len(expected_names) == 1
        if is_protrusion and mother.GetSolid().Inside(point) != g4.kOutside:
            return False
        actual_names = [
            daughter.GetLogicalVolume().GetName()
            for daughter in daughters
            if contains_point(daughter, point)
        ]
        return count_names(actual_names) >= count_names(expected_names)

    return sum(is_confirmed(*witness) for witness in witnesses)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True)
@click.option("--backend", default="auto")
def main(files, backend):
    for file in files:
        geometry = engine.load(file)
        overlaps = engine.overlaps(geometry, backend=backend).overlaps
        witnesses = [get_witness(geometry, overlap) for overlap in overlaps]
        with (
            tempfile.TemporaryDirectory() as directory,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            gdml_name = unpack_gdml(geometry, Path(directory))
            future = pool.submit(count_confirmed_witnesses, directory, gdml_name, witnesses)
            confirmed_count = future.result()
        print(f"{file}: Geant4 confirms {confirmed_count} of {len(overlaps)} witnesses", flush=True)


if __name__ == "__main__":
    main()
