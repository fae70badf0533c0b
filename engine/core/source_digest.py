"""Digests of rayloupe's source, which identify the code that produced a cache entry or result."""

import os
import re
from functools import cache
from pathlib import Path

import xxhash

ROOT = Path(__file__).parents[2]
PROJECT_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def _hash_files(directory: str, *suffixes: str) -> str:
    # Every command that opens a geometry runs this, and Path.rglob is several times slower.
    digest = xxhash.xxh3_128()
    for parent, subdirectories, names in os.walk(ROOT / directory):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(suffixes)):
            digest.update(Path(parent, name).read_bytes())
    return digest.hexdigest()


@cache
def get_kernel_digest(source: str) -> str:
    """Return the digest of `source`, relative to cuda/, and of every header that it includes."""
    texts = {source: ""}
    pending = [source]
    while pending:
        name = pending.pop()
        texts[name] = (ROOT / "cuda" / name).read_text(encoding="utf-8")
        pending += set(PROJECT_INCLUDE.findall(texts[name])) - texts.keys()
    return xxhash.xxh3_128_hexdigest("".join(texts[name] for name in sorted(texts)).encode())


@cache
def get_source_digest() -> str:
    """Return the digest of the engine's code, its data tables and the kernels."""
    engine_digest = _hash_files("engine", ".py", ".json")
    return xxhash.xxh3_128_hexdigest((engine_digest + _hash_files("cuda", ".h", ".cu")).encode())
