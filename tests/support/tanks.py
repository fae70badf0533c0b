"""Test cases of particles in small tanks, and comparison of their hits with Geant4's."""

import json

import numpy as np
from scipy.stats import mannwhitneyu, ttest_ind_from_stats

from support.optics import OpticalGeometryBuilder
from support.rays import DATA

REFERENCE_PATH = DATA / "geant4/hybrid.json"
MIN_P_VALUE = 1e-4
QUANTILES = np.arange(1, 8) / 8  # of the reference hits, which define the bin edges


def _create_tank(name, size, **properties):
    builder = OpticalGeometryBuilder()
    liquid = builder.add_material(name, **properties)
    hydrogen_fraction, element = {"Water": (0.112, "O"), "Scintillator": (0.12, "C")}[name]
    mixture = f'<fraction n="{hydrogen_fraction}" ref="G4_H"/>'
    mixture += f'<fraction n="{1 - hydrogen_fraction}" ref="G4_{element}"/>'
    builder.materials[0] = (
        builder.materials[0].replace('<atom value="12"/>', mixture).replace(' Z="6"', "")
    )
    return builder.create_detector_gdml(liquid, size)


WATER = _create_tank(
    "Water",
    300,
    RINDEX=[(600, 1.332), (450, 1.337), (350, 1.348), (300, 1.359)],
    ABSLENGTH=[(600, 300), (450, 2000), (300, 150)],
)
SCINTILLATOR = _create_tank(
    "Scintillator",
    200,
    RINDEX=[(600, 1.48), (430, 1.5), (350, 1.53)],
    ABSLENGTH=[(600, 2000), (430, 400), (350, 50)],
    RAYLEIGH=[(600, 1000), (350, 200)],
    SCINTILLATIONCOMPONENT1=[(500, 0), (430, 1), (400, 0.6), (370, 0)],
    SCINTILLATIONCOMPONENT2=[(580, 0), (500, 1), (440, 0)],
    SCINTILLATIONYIELD=[1000],
    SCINTILLATIONYIELD1=[0.7],
    SCINTILLATIONYIELD2=[0.3],
    SCINTILLATIONTIMECONSTANT1=[3],
    SCINTILLATIONTIMECONSTANT2=[20],
    SCINTILLATIONRISETIME1=[0.8],
    SCINTILLATIONRISETIME2=[2],
    RESOLUTIONSCALE=[1.5],
)
SLANTED = {"position": (20, -10, -140), "direction": (0, 0.28, 0.96)}
CENTRAL = {"position": (0, 0, 30), "direction": (0, 0, 1)}
CASES = {
    "muon in water": (WATER, {"particle": "mu-", "energy": 1000, **SLANTED}),
    "electron in scintillator": (SCINTILLATOR, {"particle": "e-", "energy": 3, **CENTRAL}),
    # This electron emits all of its light while slowing to the Cerenkov threshold.
    "electron in water": (WATER, {"particle": "e-", "energy": 1, **CENTRAL}),
}
QUANTITIES = ("time", "wavelength", "z")


def summarize_events(events, edges):
    """Return the hit counts, and the mean and standard deviation of each bin's fraction of hits.

    Each of `events` has a row of QUANTITIES per hit. The hits of one event are correlated, so each
    event is one sample.
    """
    summary = {"edges": edges, "hits": [len(hits) for hits in events]}
    for column, name in enumerate(QUANTITIES):
        fractions = [
            np.bincount(
                np.searchsorted(edges[name], hits[:, column]), minlength=len(edges[name]) + 1
            )
            / len(hits)
            for hits in events
            if len(hits)
        ]
        summary[name] = [np.mean(fractions, 0).tolist(), np.std(fractions, 0, ddof=1).tolist()]
    return summary


def compute_p_values(event, event_count, case):
    """Return a p-value for the hit counts, and a Bonferroni-corrected one for each quantity."""
    expected = json.loads(REFERENCE_PATH.read_text())[case]
    rows = event.hit[:, [0, 2, 0], [3, 3, 2]]
    actual = summarize_events(
        [rows[event.hit_sensor["event"] == i] for i in range(event_count)], expected["edges"]
    )
    p_values = {"hits": mannwhitneyu(actual["hits"], expected["hits"]).pvalue}
    for name in QUANTITIES:
        bin_p_values = ttest_ind_from_stats(
            *np.array(actual[name]),
            np.count_nonzero(actual["hits"]),
            *np.array(expected[name]),
            np.count_nonzero(expected["hits"]),
            equal_var=False,
        ).pvalue
        p_values[name] = min(1, bin_p_values.min() * len(bin_p_values))
    return p_values
