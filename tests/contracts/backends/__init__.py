import pytest

pytest.register_assert_rewrite("tests.contracts.backends.samples")
