"""The table of benchmark groups, and the function that runs a selection of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from os import PathLike

from ...backends import Backend
from ...core.errors import InputError, MissingRequirementError
from ...core.user_warnings import warn_user
from ...core.validation import to_string_tuple
from . import features, geant4, maps, opticks, photons, scaling, scans, tallies
from .context import BenchmarkContext, BenchmarkScene, select_scenes
from .timing import Timing


@dataclass(frozen=True)
class BenchmarkGroup:
    name: str
    measure: Callable[[BenchmarkContext, BenchmarkScene], Iterable[Timing]]
    scene_list: str = "detectors"  # the name of a field of SceneSet
    optional: bool = False  # whether a missing display or extra skips the group

    def matches(self, name: str) -> bool:
        """Return whether `name` is this group's name, or its prefix such as "opticks"."""
        return name in (self.name, self.name.partition(".")[0])

    def run_benchmarks(self, context: BenchmarkContext) -> Iterator[Timing]:
        try:
            for scene in getattr(context.scenes, self.scene_list):
                for timing in self.measure(context, scene):
                    yield replace(timing, group=self.name)
        except MissingRequirementError as error:
            if not self.optional:
                raise
            warn_user(f"the {self.name} group is not timed: {error}")


GROUPS = (
    BenchmarkGroup("load", features.benchmark_loading),
    BenchmarkGroup("frames", features.benchmark_default_frame),
    BenchmarkGroup("translucency", features.benchmark_translucency),
    BenchmarkGroup("pictures", features.benchmark_images),
    BenchmarkGroup("sections", features.benchmark_sections),
    BenchmarkGroup("picking", features.benchmark_picking),
    BenchmarkGroup("trace", features.benchmark_rays),
    BenchmarkGroup("overlaps", features.benchmark_overlap_check),
    BenchmarkGroup("photons", photons.benchmark_outputs, "with_torch"),
    BenchmarkGroup("tallies", tallies.benchmark_tallies, "with_torch"),
    BenchmarkGroup("scans", scans.benchmark_scan, "with_torch"),
    BenchmarkGroup("maps", maps.benchmark_light_maps, "primary"),
    BenchmarkGroup("serve", photons.benchmark_server, "with_torch", optional=True),
    BenchmarkGroup("threads", scaling.benchmark_thread_scaling, "primary"),
    BenchmarkGroup("opticks.frames", opticks.benchmark_frames, "for_opticks"),
    BenchmarkGroup("opticks.photons", opticks.benchmark_photons, "for_opticks"),
    BenchmarkGroup("opticks.start", opticks.benchmark_cached_start, "primary"),
    BenchmarkGroup("opticks.compile", opticks.benchmark_first_use, "primary"),
    BenchmarkGroup("geant4.load", geant4.benchmark_loading, "for_geant4"),
    BenchmarkGroup("geant4.overlaps", geant4.benchmark_overlaps, "for_geant4"),
    BenchmarkGroup("geant4.pictures", geant4.benchmark_image, "for_geant4"),
    BenchmarkGroup("geant4.photons", geant4.benchmark_photons, "with_torch"),
)


def _select_groups(groups: Sequence[BenchmarkGroup], only: Sequence[str]) -> list[BenchmarkGroup]:
    names = to_string_tuple(only)
    for name in names:
        if not any(group.matches(name) for group in groups):
            choices = ", ".join(group.name for group in groups)
            raise InputError(f"there is no benchmark group named '{name}': choose from {choices}")
    return [group for group in groups if not names or any(map(group.matches, names))]


def run_benchmark_groups(
    groups: Sequence[BenchmarkGroup],
    geometries: Sequence[str | PathLike[str]],
    backend: Backend,
    *,
    only: Sequence[str] = (),
    data: str | PathLike[str] | None = None,
    geant4: bool = True,
    tiny: bool = False,
) -> Iterator[Timing]:
    """Yield each result as soon as it is measured. The other arguments are those of `bench`."""
    selected_groups = _select_groups(groups, only)
    context = BenchmarkContext(
        select_scenes(geometries, data),
        backend,
        tiny=tiny,
        geant4=geant4 and find_spec("geant4_pybind") is not None,
    )
    for group in selected_groups:
        yield from group.run_benchmarks(context)
