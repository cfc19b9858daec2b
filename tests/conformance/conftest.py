"""The same behaviours against every pinned harness, under bwrap. Only the model is scripted."""

import pytest


@pytest.fixture
def harness(request, mosaic, model):
    """A row of the table in harnesses.py, as the instance's default. `each_harness` chooses the rows."""
    return request.param.install(mosaic, model)
