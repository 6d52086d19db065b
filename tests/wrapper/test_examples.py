"""The example projects, built from an installed wheel by the commands in their comments."""

import shutil
import sys
import sysconfig

import pytest
from toolchain import ROOT, run
from wrapper_commands import environment, shell


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a user who has installed enzympy. Its dependencies are borrowed from ours."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in ("enzympy", "passes"):
        shutil.copytree(
            ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    run(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--no-deps", folder)
    next(folder.glob("venv/lib/*/site-packages")).joinpath("ours.pth").write_text(
        sysconfig.get_path("purelib")
    )
    variables = environment(scripts=folder / "venv/bin")
    return {name: value for name, value in variables.items() if name not in ("PYTHONPATH", "ENZYMPY_CLANG")}


@pytest.mark.parametrize(
    ("project", "file", "last_line"),
    [
        ("cmake", "CMakeLists.txt", "velocity (0.000, 1.000)"),
        ("make", "Makefile", "2.000 exp(-0.500 t), after 1000 evaluations"),
        ("rust", "Cargo.toml", "stiffness 2.000, damping 0.300"),
    ],
)
def test_example(project, file, last_line, installed, tmp_path):
    if project == "rust" and not shutil.which("cargo"):
        pytest.skip("needs cargo")
    folder = shutil.copytree(ROOT / "examples" / project, tmp_path / "my project")
    commands = [line[2:] for line in (folder / file).read_text().splitlines() if line.startswith("# ")]
    assert shell("\n".join(commands), folder, env=installed).splitlines()[-1] == last_line


def test_a_project_finds_the_package_of_enzyme(installed, tmp_path):
    project = """cmake_minimum_required(VERSION 3.16)
        project(p NONE)
        find_package(Enzyme REQUIRED)
        if(TARGET ClangEnzymeFlags AND TARGET LLDEnzymeFlags)
          message("both targets")
        endif()"""
    (tmp_path / "CMakeLists.txt").write_text(project)
    assert "both targets" in shell("cmake .", tmp_path, env=installed)
