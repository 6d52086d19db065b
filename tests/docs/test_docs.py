"""Run the code samples of the README and of each page under docs/, in order and in a folder of their own.

| A block of | Is |
|---|---|
| source whose first line is a comment with a file name | saved under that name |
| other source | an excerpt of a file in examples/, or pasted into a file of tests/docs/PAGE/ |
| `sh` | run. A comment of just numbers, after a command, is output to expect |
| `text`, right after `sh` | output to expect |
| `python` | joined with the others into one script, which is run last |

The files of tests/docs/PAGE/ are copied to the folder. In them, a line `@sample WORDS` stands for the block
that has those words. Their `before.sh` and `after.sh` are run around the page's own commands.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest
from toolchain import NEWEST, ROOT
from wrapper_commands import environment, shell

HERE = Path(__file__).parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|/\*|#|!|;) ([\w-]+\.\w+)\b")
SAMPLE = re.compile(r"^ *@sample (.*)\n", re.MULTILINE)
NUMBERS = re.compile(r" # ([-\d.e +]+)$", re.MULTILINE)
# These would install or test the project all over again.
NOT_RUN = re.compile(r"^(pip install|make (test|lint|bench)|python benchmarks/).*\n", re.MULTILINE)
PROSE = ("", "text")

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search(r"```\w", page.read_text())
]


def squeezed(text):
    return " ".join(text.split())


def paste_samples(source, target, blocks):
    """Copy a page's files. Returns the blocks that they take."""
    taken = []

    def block_with(marker):
        (code,) = (code for _, code in blocks if marker[1] in code)
        taken.append(code)
        return code

    for file in source.glob("*"):
        (target / file.name).write_text(SAMPLE.sub(block_with, file.read_text()))
    return taken


def is_excerpt(code):
    files = (file for file in ROOT.glob("examples/*.*"))
    return any(squeezed(code) in squeezed(file.read_text(errors="replace")) for file in files)


def run_page(page, folder):
    blocks = BLOCK.findall(page.read_text())
    taken = paste_samples(HERE / page.stem, folder, blocks)
    (tools := folder / "bin").mkdir()
    for name, command in (("clang", NEWEST.cc), ("clang++", NEWEST.cxx), ("python", [sys.executable])):
        (tools / name).write_text(
            f'#!/bin/sh\nexec "{shutil.which(command[0])}" {" ".join(command[1:])} "$@"\n'
        )
        (tools / name).chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "enzympy").mkdir()
    (folder / "enzympy/include").symlink_to(ROOT / "enzympy/include")
    variables = environment() | {"PYTHONSAFEPATH": "1"}  # The folder above is not the package.
    variables["PATH"] = f"{tools}:{variables['PATH']}"

    def run(script):
        # `sh -e` overlooks a failure in front of `&&`.
        return shell(
            re.sub(r"(?m)^(?=.* && )([^#\n]*?) *(#.*)?$", r"\1 || exit", script), folder, env=variables
        )

    run("test ! -f before.sh || sh -e before.sh")
    printed, script = None, ""
    for language, code in blocks:
        if named := language not in PROSE and FILE_NAME.match(code):
            (folder / named[1]).write_text(code)
        elif language == "sh":
            printed = run(NOT_RUN.sub("", code))
            for numbers in NUMBERS.findall(code):
                assert f" {squeezed(numbers)} " in f" {squeezed(printed)} "
            continue
        elif language == "text" and printed is not None:
            assert squeezed(code) in squeezed(printed)
        elif language == "python" and code not in taken:
            script += code
        elif language not in PROSE:
            assert code in taken or is_excerpt(code), f"nothing runs this sample:\n{code}"
        printed = None
    if script:
        (folder / "samples.py").write_text(script)
        run("python samples.py")
    run("test ! -f after.sh || sh -e after.sh")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\necho 12    # 1\n```",
        "```sh\nfalse && true\ntrue\n```",
        "```sh\necho one\n```\n```text\ntwo\n```",
        "```c\nf(nowhere);\n```",
        "```python\nassert False\n```",
    ],
)
def test_a_wrong_sample_is_noticed(text, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        run_page(page, tmp_path)
