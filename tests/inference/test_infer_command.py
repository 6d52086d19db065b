"""`enzympy-infer` as a user runs it."""

import os
import pty
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from probabilistic import compile_to_ir
from toolchain import CLANGS, ROOT, run

from enzympy.diagnostics import EnzympyError
from enzympy.infer import data

COMMAND = (sys.executable, "-m", "enzympy.infer")
SCHOOLS, DATA = ROOT / "examples/schools.c", ROOT / "examples/schools.json"


def test_from_ir_to_a_table_and_a_plot(tmp_path):
    ir = compile_to_ir(SCHOOLS, tmp_path, "-O2", clang=CLANGS[0])
    options = ["--model", "schools", "--chains", "3", "--seed", "1", "-o", "draws.csv", "--plot"]
    printed = run(*COMMAND, ir, "--data", DATA, *options, cwd=tmp_path)
    draws = pd.read_csv(tmp_path / "draws.csv")
    assert list(draws)[:3] == ["chain", "draw", "lp__"] and list(draws)[9:13] == [
        "mu",
        "tau",
        "eta[0]",
        "theta[0]",
    ]
    assert draws.groupby("chain").size().to_dict() == {1: 1000, 2: 1000, 3: 1000}
    assert draws["theta[0]"].tolist() == pytest.approx((draws.mu + draws.tau * draws["eta[0]"]).tolist())
    assert re.search(rf"(?m)^mu +{draws.mu.mean():.2f} +{draws.mu.std():.2f} ", printed)
    assert f"divergences: {draws.divergent__.sum()}," in printed
    assert (tmp_path / "posterior.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupt_keeps_the_draws_so_far(tmp_path):
    (source := tmp_path / "slow.c").write_text("""#include <math.h>
    double density(const double *x, int n) {
      double total = 0;
      for (int i = 0; i < 20000; i++) total -= pow(x[i % n] - sin(i), 2);
      return total;
    }""")
    ours, theirs = pty.openpty()
    options = [
        "--model=density",
        "--dimension=2",
        "--chains=1",
        "--warmup=50",
        "--draws=99999999",
        "-odraws.csv",
    ]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, source, *options], stderr=theirs, cwd=tmp_path, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        while not re.search(rb"sampling.*\d\d\d/", shown):
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted after" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    draws = pd.read_csv(tmp_path / "draws.csv")
    assert process.returncode == 130 and f"interrupted after {len(draws)} draws".encode() in shown
    assert len(draws) >= 50 and draws["x[1]"].abs().max() < 0.1


def test_errors_have_no_traceback(tmp_path):
    (source := tmp_path / "model.c").write_text("""#include <enzyme/distributions.h>
    double mystery(double);
    void model(void) { observe_normal("y", 1, mystery(sample_normal("x", 0, 1)), 1); }""")
    for words, message in [
        ([source], r"model\.c:3:\d+: error: .*mystery"),
        ([source, "-o", source], "would replace another file"),
        ([source, "--chains", "0"], "chains is 0, but must be"),
    ]:
        done = subprocess.run([*COMMAND, *words], capture_output=True, text=True)
        assert done.returncode == 1 and re.search(message, done.stderr) and "Traceback" not in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_data_as_windows_saves_it(encoding, tmp_path):
    (path := tmp_path / "data.json").write_text('{\r\n"N": 2\r\n}', encoding)
    assert data.read(path) == {"N": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"N": 1,}', "not JSON.*line 1"),
        ("[1]", "does not name"),
        ('{"N": 1, "N": 2}', "twice"),
        ("[" * 10**5, "deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_data_file(text, message, tmp_path):
    (path := tmp_path / "data.json").write_text(text)
    with pytest.raises(EnzympyError, match=message):
        data.read(path)
