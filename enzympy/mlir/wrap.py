"""`--enzyme-wrap`, which asks for a derivative that has no call site."""

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.mlir.requests import Request, activities
from enzympy.mlir.unit import Unit

_DEFAULTS = {"infn": "", "outfn": "", "argTys": "", "retTys": "", "mode": "ForwardMode", "width": "1"}
_IS_FORWARD = {"ForwardMode": True, "ReverseModeCombined": False, "ReverseMode": False}
_EXAMPLE = '--enzyme-wrap="infn=f outfn=df argTys=enzyme_dup retTys=enzyme_dup mode=ForwardMode"'


class Wrap:
    def __init__(self, text: str) -> None:
        self._settings = dict(_DEFAULTS)
        for word in ",".join(part.strip() for part in text.split(",")).split():
            key, has_value, value = word.partition("=")
            self._settings[key] = value
            if key not in _DEFAULTS or not has_value:
                hint = did_you_mean(f"{key}=", [f"{each}=" for each in _DEFAULTS]) or f"write {_EXAMPLE}"
                raise EnzympyError(f"`{word}` is no setting of --enzyme-wrap", hint=hint)
        self.function = self._settings["infn"].removeprefix("@")
        self.name = self._settings["outfn"].removeprefix("@") or self.function
        """Without a name of its own, the derivative takes the place of the function."""
        if not self.function:
            raise EnzympyError("--enzyme-wrap names no function", hint=f"write {_EXAMPLE}")
        if (mode := self._settings["mode"]) not in _IS_FORWARD:
            raise EnzympyError(f"unknown mode `{mode}`", hint="use ForwardMode or ReverseModeCombined")
        if not self._settings["width"].isdecimal():
            raise EnzympyError("--enzyme-wrap takes a number for `width`")

    def request(self, unit: Unit) -> Request:
        settings = self._settings
        arguments, results = (
            activities([*filter(None, settings[key].split(","))]) for key in ("argTys", "retTys")
        )
        callee = unit.callee(self.function)
        return Request(callee, _IS_FORWARD[settings["mode"]], arguments, results, int(settings["width"]))
