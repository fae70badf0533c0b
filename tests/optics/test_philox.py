"""The Philox generator against the known-answer vectors of Random123 (kat_vectors)."""

import subprocess

import pytest

from rayloupe.engine.backends import cpu
from rayloupe.engine.backends.kernel_cache import SOURCE_DIRECTORY

# Each has a counter, a key and the expected output.
KNOWN_ANSWERS = [
    ("0, 0, 0, 0", "0, 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("~0u, ~0u, ~0u, ~0u", "~0u, ~0u", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344",
        "0xa4093822, 0x299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]
PREAMBLE = r"""
#include <initializer_list>
#include "optics/random.h"

void print_counter(Counter counter) {
  for (UintVector words : {counter.x, counter.y, counter.z, counter.w})
    __builtin_printf("%08x ", extract_lane(words, UINT_LANES - 1));
  __builtin_printf("\n");
}

Counter broadcast_counter(const unsigned (&words)[4]) {
  UintVector zero = {};
  return {zero + words[0], zero + words[1], zero + words[2], zero + words[3]};
}
"""


@pytest.mark.slow
def test_philox_matches_the_published_vectors(tmp_path):
    calls = "".join(
        f"print_counter(philox(broadcast_counter({{{counter}}}), {key}));"
        for counter, key, _ in KNOWN_ANSWERS
    )
    executable = tmp_path / "philox"
    options = "-DREAL=float", f"-I{SOURCE_DIRECTORY}", "-", "-o", executable
    command = [*cpu.get_compiler_command(), *cpu.OPTIONS, *options]
    subprocess.run(command, input=f"{PREAMBLE}\nint main() {{ {calls} }}", text=True, check=True)
    actual = subprocess.check_output(executable, text=True).splitlines()
    assert actual == [f"{expected} " for _, _, expected in KNOWN_ANSWERS]
