import pytest

from tests.langchain.agents import SURFACES


@pytest.fixture(params=SURFACES)
def surface(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def mode(request):
    return request.param
