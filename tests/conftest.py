"""Shared set-up. Its presence puts this directory on the path, so any test can import `toolchain`."""

import pytest
from toolchain import CLANGS


@pytest.fixture(params=CLANGS, ids=str)
def clang(request):
    """Each available clang in turn."""
    return request.param
