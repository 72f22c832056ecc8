"""A stand-in for each test that changes the server, and one shared by those that only query."""
import pytest

from support.sqlserver import StandIn


@pytest.fixture
def server(tmp_path):
    with StandIn(tmp_path) as started:
        yield started


@pytest.fixture
def sa(server):
    with server.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("standin"), version="2025") as started:
        with started.connect() as connection:
            yield connection
