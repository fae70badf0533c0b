"""Formats lengths and times for display."""

_LENGTH_UNITS = {"km": 1e6, "m": 1e3, "mm": 1.0, "µm": 1e-3, "nm": 1e-6}


def format_length(millimetres: float) -> str:
    """Return three significant digits, in the largest unit that gives a value of at least 1."""
    millimetres = float(f"{millimetres:.3g}")  # rounded first, so that 0.9999 is not "1e+03 µm"
    unit = next((name for name, size in _LENGTH_UNITS.items() if millimetres >= size), "nm")
    return f"{millimetres / _LENGTH_UNITS[unit]:.3g} {unit}"


def format_exact_length(millimetres: float) -> str:
    """Return the length in mm, to 0.1 µm."""
    return f"{millimetres:z.4f} mm"


def format_time(nanoseconds: float) -> str:
    """Return four significant digits, or picoseconds from 10 µs on."""
    return f"{nanoseconds:.4g} ns" if abs(nanoseconds) < 1e4 else f"{nanoseconds:,.3f} ns"
