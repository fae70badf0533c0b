"""The form that edits SimulationSettings."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, get_args

from imgui_bundle import imgui

from ...engine.optics.sources.torch import SHAPE_FIELDS
from ..app.simulation_controller import SimulationController
from ..app.simulation_settings import SourceKind, WlsDelay
from .basic import draw_hint, draw_tooltip
from .fields import FieldEditor

DEFAULT_KINETIC_ENERGY = 1000.0  # MeV
SPECTRUM_TOOLTIP = (
    "A CSV file, a table such as 400nm:0;450nm:1, a scintillator's name, or scintillation for the "
    "material that emits. Leave it empty for a range of wavelengths"
)


class SimulationForm(FieldEditor):
    """Edits the simulation's settings. A field of the track is named like "track.beta"."""

    def __init__(self, simulation: SimulationController) -> None:
        super().__init__(lambda field: attrgetter(field)(simulation.settings), self._update_field)
        self._simulation = simulation

    def _update_field(self, field: str, value: Any) -> None:
        parent, _, name = field.rpartition(".")
        update = self._simulation.update_track if parent else self._simulation.update_settings
        update(**{name: value})

    def draw_source_choice(self) -> None:
        self.edit_choice("source", get_args(SourceKind))

    def draw_fields(self) -> None:
        draw_functions: dict[SourceKind, Callable[[], None]] = {
            "Torch": self._draw_torch_fields,
            "Track": self._draw_track_fields,
            "Geant4": self._draw_gun_fields,
        }
        source = self._simulation.settings.source
        if source == "Track":
            self.edit_flag("Full yield", "full_yield")
            draw_tooltip("Generate the physical number of photons, instead of a fixed count")
        if source == "Torch" or (source == "Track" and not self._simulation.settings.full_yield):
            self.edit_count("Count", "count", "The number of photons. Accepts notation such as 1e9")
        self.edit_count(
            "Recorded", "record", "The size of the random sample whose tracks are drawn"
        )
        self.edit_count("Seed", "seed", "With the event number, it determines all random numbers")
        draw_functions.get(source, self._draw_file_field)()
        if imgui.collapsing_header("More options"):
            self._draw_options()

    def _draw_file_field(self) -> None:
        self.edit_text("File", "file", "A .npy file. You can also drop one on the window", 14)

    def _draw_torch_fields(self) -> None:
        self.edit_choice("shape", SHAPE_FIELDS)
        draw_functions: dict[str, Callable[[str], None]] = {
            "position": partial(self.edit_vector, "Origin, mm"),
            "direction": partial(self.edit_vector, "Direction"),
            "radius": partial(self.edit_number, "Radius, mm"),
            "half_angle": partial(self.edit_number, "Half angle, °"),
            "distribution": partial(self.edit_choice, choices=("uniform", "lambertian")),
            "volumes": partial(self.edit_globs, "Volumes", tooltip="The copies that emit"),
            "side": partial(self.edit_choice, choices=("outward", "inward")),
        }
        for field in self._simulation.settings.torch_fields:
            draw_functions[field](field)
        self.edit_text("Spectrum", "spectrum", SPECTRUM_TOOLTIP)
        if not self._simulation.settings.spectrum.strip():
            self.edit_numbers("wavelength", "Min wavelength, nm", "Max wavelength, nm")
        self.edit_number("Time, ns", "time")
        is_changed, is_polarised = imgui.checkbox(
            "Polarised", self._simulation.settings.polarisation is not None
        )
        if is_changed:
            self._simulation.update_settings(polarisation=(1.0, 0.0, 0.0) if is_polarised else None)
        if is_polarised:
            self.edit_vector("Polarisation", "polarisation")

    def _draw_track_fields(self) -> None:
        self.edit_vector("From, mm", "track.start")
        self.edit_vector("To, mm", "track.end")
        self.edit_flag("Cerenkov", "track.cerenkov")
        imgui.same_line()
        self.edit_flag("Scintillation", "track.scintillation")
        self.edit_text("Particle", "track.particle", "Geant4's name, or a nucleus such as Ar40")
        has_energy = self._simulation.settings.track.kinetic_energy is not None
        is_changed, has_energy = imgui.checkbox("Set the speed by energy", has_energy)
        if is_changed:
            energy = DEFAULT_KINETIC_ENERGY if has_energy else None
            self._simulation.update_track(kinetic_energy=energy)
        if has_energy:
            self.edit_number("Energy, MeV", "track.kinetic_energy")
        else:
            self.edit_number("Beta", "track.beta")
        self.edit_number("Charge", "track.charge")
        self.edit_number("Loss, MeV cm²/g", "track.energy_loss")
        self.edit_number("Time, ns", "track.time")

    def _draw_gun_fields(self) -> None:
        self.edit_text("Particle", "particle", "Geant4's name, such as mu-, e+ or gamma")
        self.edit_text(
            "Energy", "energy", "Kinetic energy, such as 10 GeV. The default unit is MeV"
        )
        self.edit_vector("Origin, mm", "position")
        self.edit_vector("Direction", "direction")
        self.edit_count("Events", "events", "The number of events, which are displayed together")
        self.edit_text("Physics list", "physics", "One of Geant4's reference lists")
        self.edit_text(
            "Data sets",
            "data",
            "The data directory or Geant4's prefix. The default is GEANT4_DATA_DIR",
        )

    def _draw_options(self) -> None:
        self.edit_count(
            "Event number", "event_number", "Each event number has independent random numbers"
        )
        self.edit_globs("Sensors", "sensors", "Volumes that detect the photons that enter them")
        self.edit_count("Max steps", "max_steps", "The limit for a photon and its descendants")
        self.edit_count("Slice", "slice", "Photons per batch; 0 for as many as fit in memory")
        self.edit_flag("Count histories", "histories")
        self.edit_flag("Count losses", "losses")
        self.edit_flag("Keep final states", "photon_states")
        self.edit_globs(
            "Collection", "collection_efficiency", "Efficiency by angle, each as GLOB=F.csv"
        )
        draw_hint("Hits")
        self.edit_choice("hits", ("full", "merged", "counts"))
        if self._simulation.settings.hits == "merged":
            self.edit_number("Window, ns", "merge_window")
        if self._simulation.settings.hits == "counts":
            self.edit_numbers("time_bins", "Time bins", "First, ns", "Last, ns")
        draw_hint("WLS time profile")
        self.edit_choice("wls_delay", get_args(WlsDelay))
        self.edit_flag("Re-emission", "reemission")
        draw_tooltip("Apply GDML's REEMISSIONPROB, which Geant4 ignores")
        imgui.separator_text("Saving")
        self.edit_text("Directory", "output", "The output of Save and of the copied command", 14)
        self.edit_flag("Overwrite", "overwrite")
        imgui.same_line()
        self.edit_flag("Parquet", "parquet")
