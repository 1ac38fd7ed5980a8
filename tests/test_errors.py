import importlib

import pytest

from toolpickr_integrations.errors import MissingExtraError, needs_extra


def test_only_a_missing_dependency_is_blamed_on_an_extra():
    with pytest.raises(MissingExtraError, match=r"\[mcp\]"), needs_extra("mcp"):
        importlib.import_module("an_absent_dependency")
    with pytest.raises(ImportError) as caught, needs_extra("mcp"):
        importlib.import_module("toolpickr_integrations.absent")
    assert not isinstance(caught.value, MissingExtraError)
