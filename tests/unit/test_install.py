"""Installed outside the checkout, from a wheel or from git, the command works."""

import shutil
import sys

import pytest
from toolchain import NEWEST, ROOT, run

SOURCES = {"pyproject.toml", "README.md", "LICENSE", "enzympy", "passes"}
BENCHMARKS = {"gmm": (5, 4, 30), "det": (5,), "ode": (20, 10), "lse": (100,)}


@pytest.fixture
def project(tmp_path):
    """A copy of the sources, so that building leaves nothing in the checkout."""

    def skipped(directory, names):
        return set(names) - SOURCES if directory == str(ROOT) else {"__pycache__"}

    return shutil.copytree(ROOT, tmp_path / "project", symlinks=True, ignore=skipped)


def wheel(project):
    run(sys.executable, "-m", "build", project)  # By way of the source distribution.
    return next((project / "dist").glob("*.whl"))


def git_url(project):
    if not shutil.which("git"):
        pytest.skip("needs git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        run("git", *command, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_the_installed_command_differentiates_real_programs(requirement, project, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python, enzympy = tmp_path / "venv/bin/python", tmp_path / "venv/bin/enzympy"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement(project))
    shutil.rmtree(project)

    assert not list((tmp_path / "venv").glob("lib/*/site-packages/passes"))
    module = run(*NEWEST.cc, "-O2", "-S", "-emit-llvm", ROOT / "examples/projectile.c", "-o", "-")
    # The example exits with the number of derivatives that disagree with finite differences.
    assert "finite difference" in run(enzympy, "-enzyme", "-run", input=module, cwd=tmp_path)

    source = ROOT / "benchmarks/python/rosenbrock.c"
    code = f"import enzympy, numpy; print(*enzympy.load('{source}').grad('rosenbrock', 0)(numpy.zeros(2), 2))"
    assert run(python, "-I", "-c", code).split() == ["-2.0", "0.0"]

    for name, size in BENCHMARKS.items():
        module = run(*NEWEST.cc, "-O2", "-S", "-emit-llvm", ROOT / f"benchmarks/programs/{name}.c", "-o", "-")
        run(enzympy, "-enzyme", "-o", "out.ll", input=module, cwd=tmp_path)
        slopes = []
        for way in ("-UPRIMAL", "-DPRIMAL"):  # From the gradient, and by finite differences.
            run(*NEWEST.cc, way, "out.ll", ROOT / "benchmarks/harness.c", "-lm", "-o", name, cwd=tmp_path)
            slopes.append(float(run(tmp_path / name, 0, tmp_path / "dump", *size).split()[-1]))
        assert slopes[0] == pytest.approx(slopes[1], rel=1e-4)
