"""The SciPy example recovers the parameters that its data were made with."""

import re
import sys

from toolchain import ROOT, run


def test_the_fit(tmp_path):
    printed = run(sys.executable, ROOT / "examples/scipy/fit.py", cwd=tmp_path)
    rows = [list(map(float, row)) for row in re.findall(r"(\S+) \+- (\S+) +\(truth (\S+)\)", printed)]
    assert len(rows) == 4
    for found, error, truth in rows:
        assert abs(found - truth) < 3 * error < truth / 2
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
