"""Units, in Geant4's system: mm, ns, MeV, the positron's charge, K, mol and rad are 1."""

import math
from functools import lru_cache

_SECOND = 1e9
_COULOMB = 1 / 1.602176634e-19
_JOULE = 1e-6 * _COULOMB
_KILOGRAM = _JOULE * _SECOND**2 / 1e6
_PASCAL = _JOULE / 1e9
_VOLT = 1e-6
_AMPERE = _COULOMB / _SECOND
_TESLA = _VOLT * _SECOND / 1e6
_WATT = _JOULE / _SECOND
_FARAD = _COULOMB / _VOLT
_GRAY = _JOULE / _KILOGRAM
_CURIE = 3.7e10 / _SECOND

GRAM_PER_CM3 = _KILOGRAM / 1e6


def _expand_aliases(table: dict[str, float]) -> dict[str, float]:
    """Return one entry for each of the space-separated names in a key of `table`."""
    return {name: value for names, value in table.items() for name in names.split()}


_LENGTHS = _expand_aliases({
    "parsec pc": 3.0856775807e19, "kilometer km": 1e6, "meter metre m": 1e3, "decimeter": 100.0,
    "centimeter cm": 10.0, "millimeter mm": 1.0, "micrometer micron um": 1e-3,
    "nanometer nm": 1e-6, "angstrom": 1e-7, "fermi": 1e-12,
})  # fmt: skip
ANGLES = _expand_aliases({"radian rad": 1.0, "milliradian mrad": 1e-3, "degree deg": math.pi / 180})
_OTHER_UNITS = _expand_aliases({
    "mm2": 1.0, "cm2": 1e2, "m2": 1e6, "km2": 1e12, "barn": 1e-22, "millibarn mbarn": 1e-25,
    "microbarn": 1e-28, "nanobarn": 1e-31, "picobarn": 1e-34, "mm3": 1.0, "m3": 1e9, "km3": 1e18,
    "cm3 cc milliliter mL": 1e3, "liter litre L": 1e6, "centiliter cL": 1e4,
    "diopter dioptre dpt": 1e-3, "steradian sr": 1.0,
    "second s": _SECOND, "millisecond ms": 1e6, "microsecond us": 1e3, "nanosecond ns": 1.0,
    "picosecond ps": 1e-3, "minute": 60 * _SECOND, "hour": 3600 * _SECOND, "day": 86400 * _SECOND,
    "year": 365 * 86400 * _SECOND, "hertz Hz becquerel Bq": 1 / _SECOND,
    "kilohertz kHz kilobecquerel kBq": 1e-6, "megahertz MHz megabecquerel MBq": 1e-3,
    "gigabecquerel GBq": 1.0, "curie Ci": _CURIE, "millicurie mCi": _CURIE / 1e3,
    "microcurie uCi": _CURIE / 1e6,
    "kilogram kg": _KILOGRAM, "gram g": _KILOGRAM / 1e3, "milligram mg": _KILOGRAM / 1e6,
    "millielectronvolt": 1e-9, "electronvolt eV": 1e-6, "kiloelectronvolt keV": 1e-3,
    "megaelectronvolt MeV": 1.0, "gigaelectronvolt GeV": 1e3, "teraelectronvolt TeV": 1e6,
    "petaelectronvolt PeV": 1e9, "joule J": _JOULE, "kilojoule kJ": 1e3 * _JOULE,
    "megajoule MJ": 1e6 * _JOULE, "gigajoule GJ": 1e9 * _JOULE, "watt W": _WATT,
    "kilowatt kW": 1e3 * _WATT, "megawatt MW": 1e6 * _WATT, "gigawatt GW": 1e9 * _WATT,
    "newton N": _JOULE / 1e3, "kilonewton kN": _JOULE, "pascal Pa": _PASCAL, "bar": 1e5 * _PASCAL,
    "kilobar kbar": 1e8 * _PASCAL, "millibar mbar": 100 * _PASCAL,
    "atmosphere atm": 101325 * _PASCAL,
    "coulomb C": _COULOMB, "ampere amp A": _AMPERE, "milliampere mA": _AMPERE / 1e3,
    "microampere": _AMPERE / 1e6, "nanoampere": _AMPERE / 1e9, "volt V": _VOLT, "kilovolt kV": 1e-3,
    "megavolt MV": 1.0, "ohm": _VOLT / _AMPERE, "siemens S": _AMPERE / _VOLT, "farad F": _FARAD,
    "millifarad mF": _FARAD / 1e3, "microfarad uF": _FARAD / 1e6, "nanofarad nF": _FARAD / 1e9,
    "picofarad pF": _FARAD / 1e12, "tesla T": _TESLA, "gauss Gs": _TESLA / 1e4,
    "kilogauss kGs": _TESLA / 10, "weber Wb": _VOLT * _SECOND, "henry H": _VOLT * _SECOND / _AMPERE,
    "kelvin K": 1.0, "mole mol": 1.0, "candela cd lumen lm": 1.0, "lux lx": 1e-6,
    "gray Gy sievert Sv": _GRAY, "kilogray": 1e3 * _GRAY, "milligray": _GRAY / 1e3,
    "microgray": _GRAY / 1e6,
})  # fmt: skip

# The names that an expression may use.
CONSTANTS = (
    _LENGTHS | ANGLES | _OTHER_UNITS | {"pi": math.pi, "e": math.e, "gamma": 0.5772156649015329}
)

# The names that a unit attribute may contain. Any of them may also be divided by another.
LENGTHS = _LENGTHS | {"Ang": 1e-7, "fm": 1e-12}
UNITS = LENGTHS | ANGLES | _OTHER_UNITS | _expand_aliases({
    "millimeter2 millimeter3 eplus e+ c": 1.0, "centimeter2": 1e2, "meter2": 1e6,
    "kilometer2": 1e12,
    "centimeter3": 1e3, "meter3": 1e9, "kilometer3": 1e18, "dL": 1e5, "mubarn": 1e-28,
    "nbarn": 1e-31, "pbarn": 1e-34, "millisteradian msr": 1e-3, "min": 60 * _SECOND,
    "h": 3600 * _SECOND, "d": 86400 * _SECOND, "y": 365 * 86400 * _SECOND, "meV": 1e-9,
    "millielectronVolt": 1e-9,
    "muA": _AMPERE / 1e6, "nA": _AMPERE / 1e9, "kG": _TESLA / 10, "G": _TESLA / 1e4,
})  # fmt: skip
DENSITIES = {"g/cm3": GRAM_PER_CM3, "mg/cm3": GRAM_PER_CM3 / 1e3, "kg/m3": GRAM_PER_CM3 / 1e3}
TEMPERATURES = {"K": 1.0, "kelvin": 1.0}

# Unambiguous units that Geant4 reads only if the application registers them. Each table extends
# the standard one of its dimension.
_NONSTANDARD_TABLES: tuple[tuple[dict[str, float], dict[str, float]], ...] = (
    (LENGTHS, _expand_aliases({
        "in inch inches": 25.4, "mil thou": 0.0254, "ft foot feet": 304.8, "yd yard": 914.4,
        "dm": 100.0, "millimetre": 1.0, "centimetre": 10.0, "\N{MICRO SIGN}m microns": 1e-3,
    })),
    (ANGLES, _expand_aliases({"radians": 1.0, "degrees": math.pi / 180, "microradian urad": 1e-6})),
    (DENSITIES, {
        f"{mass}/{volume}": grams / cm3 * GRAM_PER_CM3
        for mass, grams in {"kg": 1e3, "g": 1.0, "mg": 1e-3}.items()
        for volume, cm3 in _expand_aliases({
            "cm3 cm^3 cc mL ml": 1.0, "mm3": 1e-3, "dm3 L l liter litre": 1e3, "m3 m^3": 1e6
        }).items()
    }),
)  # fmt: skip


def get_nonstandard_unit(text: str, allowed: object) -> float | None:
    """Return the value of the nonstandard unit `text`, or None if it is unknown.

    `allowed` is the standard table of the required dimension, or None for any dimension.
    """
    for standard, table in _NONSTANDARD_TABLES:
        if text in table and (allowed is None or allowed is standard):
            return table[text]
    return None


@lru_cache(maxsize=256)
def parse_unit(text: str) -> float | None:
    """Return the value of a unit of the form "a*b/c", or None if a name in it is unknown."""
    numerator, _, denominator = text.partition("/")
    factors = [UNITS.get(name, math.nan) for name in numerator.split("*")]
    divisor = UNITS.get(denominator, math.nan) if denominator else 1.0
    value = math.prod(factors) / divisor
    return None if math.isnan(value) else value
