"""Inspect's own checks of a provider, on a real sandbox, with the ordinary user as the default."""

import pytest
from inspect_ai.util._sandbox.self_check import *

from onehost.inspect import Claim, OnehostConfig, OnehostEnvironment


@pytest.fixture(scope="session")
async def sandbox_env(sandbox_id):
    claim = Claim(OnehostConfig())
    async with claim.client:
        yield OnehostEnvironment(claim, await claim.client.get(sandbox_id))
