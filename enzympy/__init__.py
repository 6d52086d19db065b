"""Automatic differentiation of LLVM IR. The Python API is imported on first use: the command starts fast."""

TYPE_CHECKING = False  # Even `typing` takes a while to import.
if TYPE_CHECKING:
    from enzympy.api import *  # noqa: F403


def __dir__() -> list[str]:
    from enzympy.api import __all__

    return [*globals(), *__all__]


def __getattr__(name: str) -> object:
    from importlib import import_module

    # `from enzympy import cli` asks here before it imports the module.
    if name == "__all__" or name == "load" or name[0].isupper():
        api = import_module("enzympy.api")
        if hasattr(api, name):
            return getattr(api, name)
    raise AttributeError(f"module 'enzympy' has no attribute {name!r}")
