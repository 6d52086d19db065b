"""OpenMP programs, against central differences on one thread and against that on more."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from toolchain import CLANGS, ENZYMPY, NEWEST, ROOT, run

HERE = Path(__file__).parent
OLDEST = CLANGS[0] if CLANGS else None
# Threads that spin would starve each other on a machine with fewer cores.
ENVIRONMENT = {**os.environ, "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}


def has_library(name):
    found = NEWEST and run(*NEWEST.cc, f"-print-file-name=lib{name}.so").strip()
    return bool(found) and Path(found).exists()


pytestmark = pytest.mark.skipif(
    not all(map(has_library, ["omp", "openblas"])), reason="needs libomp and OpenBLAS"
)


def differentiate(source, folder, clang=NEWEST, flags=("-O2",)):
    compiler = clang.cc if source.suffix == ".c" else clang.cxx
    run(*compiler, "-fopenmp", *flags, f"-I{HERE}", "-S", "-emit-llvm", source, "-o", folder / "in.ll")
    command = [*ENZYMPY, "-enzyme", folder / "in.ll", "-o", folder / "out.ll"]
    return subprocess.run(command, capture_output=True, text=True)


def build(source, folder, clang=NEWEST, flags=("-O2",)):
    done = differentiate(source, folder, clang, flags)
    assert (done.returncode, done.stderr) == (0, "")
    return link(folder, clang)


def link(folder, clang=NEWEST, flags=()):
    run(*clang.cxx, "-w", *flags, folder / "out.ll", "-lomp", "-lopenblas", "-o", folder / "program")
    return folder / "program"


def look_for_races(folder):
    """Few cores seldom show a race. Archer tells ThreadSanitizer how OpenMP orders the threads."""
    archer = Path(run(*NEWEST.cc, "-print-resource-dir").strip()).parents[1] / "libarcher.so"
    flags = ("-fsanitize=thread", "-mllvm", "-force-attribute=sanitize_thread", "-O1")
    settings = {"OMP_TOOL_LIBRARIES": str(archer), "TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    run(link(folder, flags=flags), env={**ENVIRONMENT, **settings, "REPEATS": "2"})


@pytest.mark.parametrize("name", ["loops.c", "synchronisation.c", "memory.cpp", "modes.c"])
def test_program(name, tmp_path):
    run(build(HERE / name, tmp_path), env=ENVIRONMENT)
    look_for_races(tmp_path)


@pytest.mark.parametrize("name", ["loops.c", "synchronisation.c"])
def test_unoptimised_input_of_an_old_compiler(name, tmp_path):
    run(build(HERE / name, tmp_path, OLDEST, ("-O0", "-g")), env={**ENVIRONMENT, "REPEATS": "10"})


def program(folder, body, call="__enzyme_autodiff(f, x, dx);"):
    (source := folder / "f.c").write_text(
        "void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...); int alarm(int), usleep(int);\n"
        "static double kept;\n#pragma omp threadprivate(kept)\n"
        f"void f(double *x) {{\n{body}\n}}\n"
        f"int main(void) {{ double x[2] = {{1, 2}}, dx[2] = {{1, 1}};\n{call}\n}}\n"
    )
    return source


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("#pragma omp task\nx[0] *= x[1];", ["f.c:5", "@__kmpc_omp_task_alloc is not covered"]),
        ("#pragma omp teams\nx[0] *= x[1];", ["f.c:5", "@__kmpc_fork_teams is not covered"]),
        ("#pragma omp parallel\nkept *= x[1];\nx[0] = kept;", ["f.c:6", "`threadprivate`"]),
        (
            "long double s = 0;\n#pragma omp parallel\n#pragma omp atomic\ns += x[0];\nx[1] = s;",
            ["f.c:8", "`omp critical`"],
        ),
    ],
    ids=["task", "teams", "threadprivate", "wide atomic"],
)
def test_refusal(body, words, tmp_path):
    done = differentiate(program(tmp_path, body), tmp_path, flags=("-O1", "-g"))
    assert done.returncode == 1
    assert all(each in " ".join(done.stderr.split()) for each in words), done.stderr


def test_a_thread_that_polls_does_not_starve_the_one_that_it_waits_for(tmp_path):
    body = (
        "_Atomic int ready = 0;\n#pragma omp parallel sections num_threads(2)\n{\n"
        "{ usleep(500); x[0] *= x[1]; ready = 1; }\n#pragma omp section\n{ while (!ready); x[1] *= x[0]; }\n}"
    )
    call = (
        "alarm(10);\nfor (int i = 0; i < 20; i++) {\nx[0] = dx[0] = dx[1] = 1, x[1] = 2;\n"
        "__enzyme_fwddiff(f, x, dx);\nif (dx[0] != 3 || dx[1] != 8) return 1;\n}"
    )
    core = str(min(os.sched_getaffinity(0)))
    run("taskset", "-c", core, build(program(tmp_path, body, call), tmp_path), env=ENVIRONMENT)


def test_a_race_on_a_shadow_would_be_noticed(tmp_path):
    call = "#pragma omp parallel num_threads(2)\n__enzyme_autodiff(g, x, dx);"
    source = program(tmp_path, "}\ndouble g(double *x) { return x[0] * x[1];", call)
    build(source, tmp_path)
    with pytest.raises(AssertionError, match="data race"):
        look_for_races(tmp_path)


@pytest.mark.skipif(not shutil.which("flang-22"), reason="needs flang 22")
def test_fortran(tmp_path):
    flang = ("flang-22", "-fopenmp")
    run(*flang, "-c", ROOT / "enzympy/include/enzyme.f90", cwd=tmp_path)
    run(*flang, "-O1", "-S", "-emit-llvm", HERE / "workshare.f90", "-o", "in.ll", cwd=tmp_path)
    run(*ENZYMPY, "-enzyme", tmp_path / "in.ll", "-o", tmp_path / "out.ll")
    run(*flang, "out.ll", "enzyme.o", "-o", "program", cwd=tmp_path)
    run(tmp_path / "program", env={**ENVIRONMENT, "OMP_NUM_THREADS": "3"})


def test_a_loop_shared_by_threads_from_outside_stops_the_program(tmp_path):
    body = "#pragma omp for\nfor (int i = 0; i < 2; i++) x[i] *= x[i];"
    source = program(tmp_path, body, "#pragma omp parallel\n__enzyme_autodiff(f, x, dx);")
    executable = build(source, tmp_path)
    run(executable, env={**ENVIRONMENT, "OMP_NUM_THREADS": "1"})
    with pytest.raises(AssertionError, match="started outside the derivative"):
        run(executable, env={**ENVIRONMENT, "OMP_NUM_THREADS": "2"})
