"""NVIDIA's intrinsics under their older names, which every later LLVM still reads."""

from enzympy.spelling.calls import Call, Unspellable

_BARRIERS = {
    "aligned.all": "bar.sync",
    "aligned.count": "barrier",
    "all": "barrier.sync",
    "count": "barrier.sync.cnt",
}


def barrier(call: Call) -> None:
    name = "llvm.nvvm." + _BARRIERS[call.name.removeprefix("llvm.nvvm.barrier.cta.sync.")]
    call.call("void", name, *call.operands)


def voting_barrier(call: Call) -> None:
    (number, *_, vote), (*_, kind, aligned, scope) = call.operands, call.name.split(".")
    if (number.name, aligned, scope) != ("0", "aligned", "all"):
        raise Unspellable(call.name)
    result = call.call("i32", f"llvm.nvvm.barrier0.{kind}", call.emit("i32", f"zext {vote} to i32"))
    if call.type == "i1":
        call.emit("i1", f"icmp ne {result}, 0")


def one_type(call: Call) -> None:
    """For one that has since been overloaded."""
    name = call.name.replace(".f32", ".f").replace(".f64", ".d")
    call.call(call.type, name, *call.operands)
