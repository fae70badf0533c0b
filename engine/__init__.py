"""The public API of the engine: geometry, ray tracing, rendering and photon simulation."""

from .backends import select_backend, set_optix_predicate
from .core.errors import InputError, MissingRequirementError, RayloupeError
from .core.table import Table
from .core.type_validation import validate_exported_functions, validate_methods
from .diagnostics.autotune import is_optix_faster
from .diagnostics.benchmarks import bench
from .diagnostics.checks import doctor
from .events.comparison import compare
from .events.event import Event, load_event
from .events.steps import set_surface_lookup
from .geometry.geometry import Geometry, PlacedVolume
from .grids.grid import Grid
from .grids.light_map import LightMap
from .grids.loader import load_grid
from .hybrid.simulation import geant4
from .inspection.details import describe
from .inspection.grid_sample import read_grid
from .inspection.measurement import gap
from .inspection.pixel_pick import pick
from .inspection.ray_queries import probe, trace
from .inspection.summary import info
from .inspection.tree import search
from .live.access import make_keys
from .live.serve_api import serve
from .navigation.ray_trace import Trace
from .optics.hit_map import HitMap, map_hits
from .optics.light_maps.simulation import light_map
from .optics.overrides.application import apply_overrides
from .optics.root_export import save_root
from .optics.scans.result import Scan
from .optics.scans.simulation import scan
from .optics.sensor_table import tabulate_sensors
from .optics.simulation import simulate
from .optics.sources.charged_track import Track, track_gensteps
from .optics.sources.torch import Torch
from .optics.surface_query import find_surface_names
from .overlap_check.check import overlaps
from .overlap_check.report import Contact, Overlap, OverlapReport
from .readers.loader import convert, load
from .rendering.image_api import render
from .rendering.loss_styles import create_loss_styles
from .rendering.picture import Picture
from .rendering.view import Box, Style, View, Wedge

__all__ = [
    "Box",
    "Contact",
    "Event",
    "Geometry",
    "Grid",
    "HitMap",
    "InputError",
    "LightMap",
    "MissingRequirementError",
    "Overlap",
    "OverlapReport",
    "Picture",
    "PlacedVolume",
    "RayloupeError",
    "Scan",
    "Style",
    "Table",
    "Torch",
    "Trace",
    "Track",
    "View",
    "Wedge",
    "apply_overrides",
    "bench",
    "compare",
    "convert",
    "create_loss_styles",
    "describe",
    "doctor",
    "gap",
    "geant4",
    "info",
    "light_map",
    "load",
    "load_event",
    "load_grid",
    "make_keys",
    "map_hits",
    "overlaps",
    "pick",
    "probe",
    "read_grid",
    "render",
    "save_root",
    "scan",
    "search",
    "select_backend",
    "serve",
    "simulate",
    "tabulate_sensors",
    "trace",
    "track_gensteps",
]

# Lower packages receive these from higher ones. Importing any engine module runs this file, so they
# are set in worker processes too.
set_optix_predicate(is_optix_faster)
set_surface_lookup(find_surface_names)

validate_exported_functions(globals(), keyword_targets=[simulate])
validate_methods(Grid, LightMap, Scan, Track)
