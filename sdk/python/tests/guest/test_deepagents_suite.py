"""deepagents' own checks of a backend, on a real sandbox."""

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from onehost import Onehost
from onehost.deepagents import OnehostBackend


class TestBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, sandbox_id):
        with Onehost() as client:
            yield OnehostBackend(client.get(sandbox_id))
