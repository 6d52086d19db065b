"""The Python API. Each of these names is also an attribute of `enzympy`."""

from enzympy.api.engine import Engine
from enzympy.api.model import Model, load
from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.options import Options

__all__ = ["Engine", "EnzympyError", "ErrorKind", "Model", "Options", "load"]
