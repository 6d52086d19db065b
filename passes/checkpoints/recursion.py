"""Gives the outermost call of a recursion a function of its own, whose loop can be checkpointed."""

from enzympy.analysis.cfg import Cfg
from enzympy.ir.module import Module, references
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR
from enzympy.ir.values import Instruction
from enzympy.passes.preparation import attributes


def peel(module: Module, call: Instruction) -> None:
    name = call.callee
    if name not in references(module.symbols[name].partition("\n")[2]):
        return
    function = module.function(name)
    loop_of = Cfg(function).loop_of
    if any(each.callee == name and loop_of.get(each.block) for each in function.instructions()):
        function.name = module.fresh_name(name + ".outermost")
        function.prefix = attributes.relinked(function.prefix, "internal")
        function.suffix = attributes.without(function, "")
        module.define(function)
        call.set_operand(-1, symbol(function.name, PTR))
