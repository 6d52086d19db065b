"""Run the released Enzyme on an LLVM IR file: enzyme_peer.py in.ll -o out.ll [-keep NAME ...]

Enzyme's own wheel (Python 3.11; JAX is not needed) runs it inside LLVM 24's default<O3> pipeline.
Give it IR from `clang-22 -O3 -Xclang -disable-llvm-passes`, as Enzyme's Clang plugin would see it, and
with -fno-math-errno, since this Enzyme misreads the errno metadata on libm calls. The output is
respelled for LLVM 22, long double constants excepted. Only the functions named with -keep stay visible.
The wheel presets some of Enzyme's options, so it serves for timing and never as an oracle.
"""

import argparse
import importlib.util
import re
import struct
import subprocess
import sys
from pathlib import Path
from types import ModuleType

REQUIREMENT = "enzyme-ad==0.0.16"
SPECIAL_FLOATS = {
    "+inf": "0x7FF0000000000000",
    "-inf": "0xFFF0000000000000",
    "+qnan": "0x7FF8000000000000",
    "-qnan": "0xFFF8000000000000",
}


def install_if_missing() -> None:
    """Install the wheel into the running environment. If that fails, so will each use, saying why."""
    if importlib.util.find_spec("enzyme_ad") is None:
        subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", REQUIREMENT])


def load_enzyme() -> ModuleType:
    """Load the wheel's extension module alone, since its package imports JAX."""
    package = importlib.util.find_spec("enzyme_ad")
    if package is None or not package.submodule_search_locations:
        raise SystemExit(f"Enzyme is missing: run `pip install --no-deps {REQUIREMENT}` with Python 3.11")
    library = Path(next(iter(package.submodule_search_locations)), "jax", "enzyme_call.so")
    spec = importlib.util.spec_from_file_location("enzyme_call", library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def adapt_for_wheel(ir: str, keep: list[str]) -> str:
    # The wheel marks derivatives alwaysinline, which optnone and noinline contradict.
    ir = re.sub(r"(?m)^target triple.*| (optnone|noinline)\b|,-amx-tf32", "", ir)
    ir = re.sub(r'(?m)^(!\d+) = distinct !\{\1, (!"[^"]*")\}', r"\1 = distinct !{\1, i1 false, \2}", ir)
    # It also makes every function internal but its own entry point, so pin ours.
    pinned = ", ".join(f"ptr @{name}" for name in keep)
    return (
        f'{ir}\n@llvm.used = appending global [{len(keep)} x ptr] [{pinned}], section "llvm.metadata"\n'
        "define void @peer_unused(ptr, ptr, ptr, ptr, ptr, ptr) { ret void }\n"
    )


def double_bits(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex().upper()


def respell_floats(line: str) -> str:
    if ' c"' in line or line.startswith(("!", "attributes", "target", "source")):
        return line
    single = re.search(r"\bfloat\b", line) and not re.search(r"\bdouble\b", line)

    def decimal(match: re.Match[str]) -> str:
        value = float(match[0])
        return double_bits(struct.unpack("f", struct.pack("f", value))[0] if single else value)

    def bits(match: re.Match[str]) -> str:
        raw = bytes.fromhex(match[1])
        return double_bits(struct.unpack(">f", raw)[0]) if len(raw) == 4 else "0x" + match[1]

    line = re.sub(r"(?<=[ (])-?\d\.\d+e[+-]\d+\b", decimal, line)
    line = re.sub(r"\bf0x([0-9A-F]+)\b", bits, line)
    return re.sub(r"(?<=[ (])[+-](inf|qnan)\b", lambda match: SPECIAL_FLOATS[match[0]], line)


def adapt_for_llvm_22(ir: str, keep: list[str]) -> str:
    ir = re.sub(r"(?m)^(!\d+ = distinct !\{!\d+), i1 (?:false|true)", r"\1", ir)
    ir = re.sub(r" (nofreeobj|noipa|dead_on_return(\(\d+\))?)(?=[ ,)])", "", ir)
    ir = re.sub(r", target_mem\d?: \w+", "", ir)
    for name in keep:
        ir = re.sub(rf"(?m)^define internal (.*@{name}\()", r"define \1", ir)
    return "\n".join(map(respell_floats, ir.splitlines())) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("-o", dest="output", type=Path, required=True)
    parser.add_argument("-keep", nargs="+", default=["main"])
    args = parser.parse_args()

    resources = subprocess.check_output(["clang-22", "-print-resource-dir"], text=True).strip()
    flags = ("-resource-dir", resources, "-fgnuc-version=4.2.1", "-pic-level", "2", "-w")
    ir = adapt_for_wheel(args.input.read_text(), args.keep)
    enzyme = load_enzyme()
    language = enzyme.Language.LLVM
    enzyme.compile_to_llvm(str(args.output), ir, "peer_unused", [], [], flags, language, False, "")
    args.output.write_text(adapt_for_llvm_22(args.output.read_text(), args.keep))


if __name__ == "__main__":
    main()
