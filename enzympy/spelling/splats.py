"""`splat (i32 1)`, written out lane by lane."""

import re


def write_out(line: str) -> str:
    def lanes(splat: re.Match[str]) -> str:
        element, kind = splat[1], splat[1].split()[0]
        # The type is not always adjacent, as in `fadd <2 x double> %x, splat (double 1.0)`.
        vector, scalable, count = re.findall(rf"(<(vscale x )?(\d+) x {kind}>)", line[: splat.start()])[-1]
        if not scalable:
            return f" <{', '.join([element] * int(count))}>"
        first = f"{vector} insertelement ({vector} poison, {element}, i64 0)"
        return f" shufflevector ({first}, {vector} poison, <vscale x {count} x i32> zeroinitializer)"

    return re.sub(r" splat \(([^()]*)\)", lanes, line)
