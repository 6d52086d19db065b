"""The Python API. Each of these names is also an attribute of `enzympy`."""

from enzympy.analysis.typetree import Kind, TypeTree
from enzympy.api.analyses import Analysis, Fact
from enzympy.api.engine import Engine
from enzympy.api.generated import Generated, Split
from enzympy.api.handlers import Site
from enzympy.api.hosts import TraceMode
from enzympy.api.model import Model, load
from enzympy.api.sources import Source
from enzympy.api.type_rules import TypedCall
from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.ir.builder import Builder
from enzympy.options import Options
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.pipeline import Pipeline

__all__ = [
    "Activity",
    "Analysis",
    "Argument",
    "Builder",
    "Engine",
    "EnzympyError",
    "ErrorKind",
    "Fact",
    "Generated",
    "Kind",
    "Mode",
    "Model",
    "Options",
    "Pipeline",
    "Request",
    "Site",
    "Source",
    "Split",
    "TraceMode",
    "TypeTree",
    "TypedCall",
    "load",
]
