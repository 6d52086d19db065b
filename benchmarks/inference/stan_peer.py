"""CmdStan, with its fastest settings. Compiled models are kept, each with the time that it took."""

import hashlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
from common import BUILD, MODELS, Chain, cpu_seconds_of

SETTINGS = ["STANCFLAGS=--O1", "STAN_CPP_OPTIMS=true", "STAN_NO_RANGE_CHECKS=true", "CXXFLAGS+=-march=native"]


def build(name: str) -> tuple[Path, float]:
    """The executable, and the CPU seconds of compiling it once CmdStan's own objects were there."""
    source = (MODELS / f"{name}.stan").read_text()
    folder = BUILD / f"{name}-{hashlib.sha256((source + str(SETTINGS)).encode()).hexdigest()[:12]}"
    record = folder / "seconds.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.stan").write_text(source)
        make = ["make", "-s", "-C", os.environ["CMDSTAN"]]
        environment = os.environ | dict(each.replace("+=", "=").split("=", 1) for each in SETTINGS)
        subprocess.run([*make, "build"], env=environment, check=True, stdout=subprocess.DEVNULL)
        record.write_text(json.dumps(cpu_seconds_of([*make, folder / name], env=environment)))
    return folder / name, json.loads(record.read_text())


def sample(name: str, data: Path, seed: int) -> Chain:
    program, output = build(name)[0], BUILD / "stan.csv"
    command = [program, "sample", "data", f"file={data}", "random", f"seed={seed}"]
    seconds = cpu_seconds_of([*command, "output", f"file={output}", "refresh=0"])
    text = output.read_text()
    header, *rows = (line.split(",") for line in text.splitlines() if not line.startswith("#"))
    values = np.array(rows, dtype=float)
    # Its own clock leaves out start-up and reading the data, but counts time that other programs took.
    own_clock = float(re.findall(r"([\d.]+) seconds \(Total\)", text)[0])
    latent = [index for index, column in enumerate(header) if not column.endswith("__")]
    return Chain(values[:, latent], min(seconds, own_clock), values[:, header.index("n_leapfrog__")].mean())
