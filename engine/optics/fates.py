"""The ways in which a photon's track can end."""

from collections.abc import Iterable

GEANT4_FATES = ("AB", "SA", "SD", "MI")
FATES = (*GEANT4_FATES, "CAPPED", "LOST", "OUTSIDE", "INVALID")


def label_fate_counts(counts: Iterable[int]) -> dict[str, int]:
    """Return `counts`, which follow FATES, by name. Zeros are omitted except for GEANT4_FATES."""
    return {
        fate: count
        for fate, count in zip(FATES, counts, strict=True)
        if count or fate in GEANT4_FATES
    }
