import os

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no permission bits or named pipes.")
