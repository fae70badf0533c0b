"""Handling of a test's missing requirements."""

import os

import pytest


def skip_or_fail(reason):
    """Skip the test, or fail it if RAYLOUPE_TEST_EVERYTHING demands every requirement."""
    if os.environ.get("RAYLOUPE_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)
