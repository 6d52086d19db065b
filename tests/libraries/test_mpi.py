"""Build the programs that call MPI, and run them on this machine with Open MPI and with MPICH."""

import os
import re
import shutil
from pathlib import Path

import pytest
from toolchain import ENZYMPY, NEWEST, ROOT, run

HERE = Path(__file__).parent
# There may be more ranks than cores. Messages go through shared memory.
LAUNCHERS = {
    "openmpi": "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
    " --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo",
    "mpich": "-launcher fork -hosts localhost",
}

pytestmark = pytest.mark.skipif(
    not (NEWEST and all(shutil.which(f"mpirun.{each}") for each in LAUNCHERS)),
    reason="needs clang, Open MPI and MPICH",
)


def options(library, pattern):
    return [word for word in run(f"mpicc.{library}", "-show").split() if re.match(pattern, word)]


def differentiate(library, source, *flags, text=None):
    flags = ("-O2", *options(library, "-I"), *flags)
    ir = run(*NEWEST.cc, *flags, "-S", "-emit-llvm", source, "-o", "-", input=text)
    return run(*ENZYMPY, "-enzyme", "-S", "-o", "-", input=ir)


def link(library, ir, folder):
    (folder / "program.ll").write_text(ir)
    sources = folder / "program.ll", HERE / "count_messages.c"
    run(*NEWEST.cc, *sources, *options(library, "-[IlL]"), "-lm", "-o", folder / "program")
    return folder / "program"


def launch(library, ranks, *command):
    environment = {**os.environ, "UCX_TLS": "self,sm"}
    return run(f"mpirun.{library}", *LAUNCHERS[library].split(), "-n", ranks, *command, env=environment)


# MPICH waits by spinning, so it gets few ranks.
@pytest.mark.parametrize(("library", "width", "sizes"), [("openmpi", 1, (1, 2, 3, 4)), ("mpich", 2, (1, 2))])
def test_every_call(library, width, sizes, tmp_path):
    program = link(library, differentiate(library, HERE / "every_mpi_call.c", f"-DWIDTH={width}"), tmp_path)
    for ranks in sizes:
        launch(library, ranks, program)


def test_the_example_has_the_serial_gradient(tmp_path):
    program = link("openmpi", differentiate("openmpi", ROOT / "examples/distributed_heat.c"), tmp_path)
    for ranks in (1, 2, 3, 4):
        printed = launch("openmpi", ranks, program)
        slope, difference, gap = map(float, re.findall(r"-?\d[\d.e+-]*", printed))
        assert slope == pytest.approx(difference, abs=2e-4) and abs(slope) > 100
        assert gap < 1e-10


REFUSED = """
#include <mpi.h>
#define WORLD MPI_COMM_WORLD
extern MPI_Datatype custom;
double f(double x) {{ double y = x * x, z = 0; {}; return y + z; }}
double __enzyme_autodiff(void *, ...);
double slope(double x) {{ return __enzyme_autodiff((void *)f, x); }}
"""


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("MPI_Request r; MPI_Ibcast(&z, 1, MPI_DOUBLE, 0, WORLD, &r)", "@MPI_Ibcast has no derivative rule"),
        ("MPI_Scan(&y, &z, 1, MPI_DOUBLE, MPI_SUM, WORLD)", "@MPI_Scan has no derivative rule for floats"),
        ("MPI_Allreduce(&y, &z, 1, MPI_DOUBLE, MPI_PROD, WORLD)", "only `MPI_SUM`, `MPI_MAX` and `MPI_MIN`"),
        (
            "struct { double d; int i; } s = {y, x}; MPI_Bcast(&s, 1, custom, 0, WORLD)",
            "the datatype of @MPI_Bc",
        ),
        ("MPI_Bcast(&y, 1, MPI_UINT64_T, 0, WORLD)", "@MPI_Bcast moves the bytes of active floats"),
        (
            "struct { long n; double d; } s = {1, y}; MPI_Bcast(&s, 4, MPI_INT, 0, WORLD); z = s.d",
            "the bytes",
        ),
        ("MPI_Send(&y, 8, MPI_BYTE, 0, 0, WORLD)", "@MPI_Send moves the bytes of active floats"),
    ],
)
def test_refused(code, reason):
    with pytest.raises(AssertionError, match=f"(?s){reason}.*hint: "):
        differentiate("openmpi", "-", "-x", "c", text=REFUSED.format(code))


MISUSE = """
#include <mpi.h>
#define SELF MPI_COMM_SELF
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
static double z[2];
static MPI_Request request;
double receive(double x) { return MPI_Recv(z, 2, MPI_DOUBLE, 0, 0, SELF, MPI_STATUS_IGNORE), x * z[0]; }
double post(double x) { return MPI_Irecv(z, 2, MPI_DOUBLE, 0, 1, SELF, &request), x * x; }
double mixed(double x) {
  MPI_Datatype type;
  MPI_Type_contiguous(2, MPI_INT, &type), MPI_Type_commit(&type);
  return MPI_Bcast(&x, 1, type, 0, SELF), x;
}
int main(int count, char **words) {
  const double plain[2] = {1, 2};
  MPI_Init(&count, &words);
  MPI_Isend(plain, 2, MPI_DOUBLE, 0, 0, SELF, &request);
  if (*words[1] == 'r') __enzyme_fwddiff((void *)receive, 2.0, 1.0);
  else if (*words[1] == 'p') __enzyme_autodiff((void *)post, 2.0);
  else __enzyme_autodiff((void *)mixed, 2.0);
  MPI_Finalize();
}
"""


def test_what_shows_only_at_run_time_stops_the_program(tmp_path):
    program = link("openmpi", differentiate("openmpi", "-", "-x", "c", text=MISUSE), tmp_path)
    cases = {
        "receive": "without its tangents",
        "post": "was not completed there",
        "mixed": "not a pattern of",
    }
    for case, message in cases.items():
        with pytest.raises(AssertionError, match=message):
            launch("openmpi", 1, program, case)
