"""The report says why a derivative is zero and what the tape holds, in a terminal and in a browser."""

import re
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from toolchain import NEWEST
from wrapper_commands import shell

HERE = Path(__file__).parent
SOURCE = (HERE / "explained.c").read_text()
NAME = "<b>&.c"
QUIET_BROWSER = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage"""


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """The text for the terminal, and the folder with the page and the program."""
    folder = tmp_path_factory.mktemp("explain")
    (folder / NAME).write_bytes(SOURCE.replace("\n", "\r\n").replace("é", "é\x1b[2J").encode("utf-8-sig"))
    options = "-O2 -enzympy-explain -enzympy-explain-html=report.html -enzympy-disable=checkpoints"
    return shell(f"enzympy-cc {options} '{NAME}'", folder), folder


@pytest.mark.parametrize(
    ("argument", "text", "reason"),
    [
        ("count", "floor(", "floor is constant between its steps"),
        ("limit", "> limit", "it is only compared"),
        ("gain", "table(gain)", "table is marked inactive"),
    ],
)
def test_it_says_why_a_derivative_is_zero(argument, text, reason, explained):
    assert (
        f"  {argument}: its derivative is always zero\n    {NAME}:{line_of(text)}: {reason}" in explained[0]
    )


def test_each_line_has_its_status(explained):
    statuses = {int(line): status for status, line in re.findall(r"(?m)^(\w+) .* (\d+) \|", explained[0])}
    expected = {"floor(": "cut", "sqrt(n)": "constant", "* drive[": "active", "> limit": "unused"}
    assert {text: statuses[line_of(text)] for text in expected} == expected
    assert "  angle: active\n  drive: active\n" in explained[0] and "  n: constant\n" in explained[0]
    assert "\x1b" not in explained[0]


def test_the_bytes_of_an_iteration_are_those_that_the_program_takes(explained):
    (claimed,) = re.findall(rf":{line_of('for (int i')}: each iteration: (\d+) B\n", explained[0])
    short, long = (int(shell(f"./a.out {count}", explained[1])) for count in (2_000_000, 10_000_000))
    assert (long - short) / 8_000_000 == pytest.approx(int(claimed), rel=0.1)


def test_without_debug_information_it_reports_on_whole_functions(tmp_path):
    include = '-I"$(enzympy -include-dir)"'
    script = f"{NEWEST.cc[0]} {include} -O1 -S -emit-llvm '{HERE}/explained.c' -o -"
    printed = shell(script + " | enzympy -enzyme -enzympy-explain -o out", tmp_path)
    assert "argument 3: its derivative is always zero\n    swing: floor is constant" in printed
    assert "Compile with -g" in printed


def test_the_page_in_a_browser(explained):
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver")
    options = webdriver.ChromeOptions()
    for option in QUIET_BROWSER.split():
        options.add_argument(option)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:

        def shown(selector):
            return [each for each in browser.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]

        browser.get((explained[1] / "report.html").as_uri())
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert not browser.find_elements(By.CSS_SELECTOR, "script, h3 b")
        assert NAME in [heading.text for heading in shown("h3")]

        browser.find_element(By.LINK_TEXT, f"{NAME}:{line_of('floor(')}").click()
        (source,) = shown("tr:target code")
        assert '</code><script>document.title = "run"</script> &amp; é' in source.text

        everything = len(shown("tbody tr"))
        browser.find_element(By.CSS_SELECTOR, "label").click()
        taped = [row.text for row in shown("tbody tr:not(:target)")]
        assert 0 < len(taped) < everything - 1 and all("stores" in row for row in taped)
        assert any("angle * angle" in row for row in taped)
