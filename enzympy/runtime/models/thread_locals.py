"""The function that C++ calls, if it exists, before each use of an `extern thread_local` variable."""

import re

from enzympy.ir.builder import Builder
from enzympy.runtime.models import Model, Original


def _initialize(b: Builder, original: Original) -> None:
    """Only the file that defines the variable can define this, so if that file is here, there is none."""
    encoded, user = original.name.removeprefix("_ZTH"), original.user
    names = (name for name in ("_Z" + encoded, re.sub(r"^\d+", "", encoded)) if name in user.symbols)
    if not any(not user.is_function(name) and user.variable(name).content for name in names):
        original.call(b)


MODELS: dict[str, Model] = {"_ZTH.*": _initialize}
