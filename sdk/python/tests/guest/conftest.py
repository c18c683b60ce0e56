"""tests/guests/long/python.rs runs these with the built wheel, a manager in ONEHOST_URL, and a sandbox in SANDBOX."""

import os

import pytest


@pytest.fixture(scope="session")
def sandbox_id():
    return os.environ["SANDBOX"]
