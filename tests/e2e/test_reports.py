"""The HTML page in headless Chromium, and outside text in every report."""

import ast
import shutil
import xml.etree.ElementTree as ET

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from test_npu import NPU, STANDIN
from tool import tensor, write_case

MARKUP = "</pre></script><img src=x> ]]> & ``` [a](b) ''' \"\"\" {1/0} \\ \x01\nraise SystemExit"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert (errors, len(requests)) == ([], 1)


def test_the_page_shows_filters_and_copies_findings(opsieve, page):
    faults = ("--device", "sim:mul-tail,div-int-trap")
    done = opsieve("check", *faults, "--op", "mul,div", "--cases", 6000, "--max-elements", 600)
    page.goto((done.out / "report.html").as_uri())
    assert page.locator("#matrix tbody tr").first.locator("td.failed").count() == 12
    assert page.locator("#matrix td.passed").count() > 0
    assert page.locator("#ulps svg").count() > 12
    assert "elements up to 65,536" in page.text_content("#unchecked")
    assert page.locator("article:visible").count() == 2

    page.fill("#filter", "MUL 17")
    [card] = page.locator("article:visible").all()
    assert card.locator(".map .wrong").count() > 0
    card.locator("button").click()
    card.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == (done.out / done.findings[1]["case"]).read_text()


def test_the_verdict_and_the_causes_come_first_and_all_fits_a_laptop(opsieve, page):
    faults = ("--device", "sim:relu-grad-zero,mul-offset", "--op", "relu,mul,to,exp")
    done = opsieve("check", *faults, "--cases", 4000, "--max-elements", 100)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((done.out / "report.html").as_uri())
    assert "2 new findings" in page.inner_text("#verdict")
    assert "storage offset" in page.inner_text("#causes")
    assert page.locator("article").first.bounding_box()["y"] < 720

    def look(op, title):
        row = page.locator("#matrix tr", has=page.get_by_text(op, exact=True))
        return row.locator(f"td[title^='{title}']").get_attribute("class")

    passes = ("float32 forward", "float32 backward")
    assert [look("relu", x) for x in passes] == ["passed", "failed"]
    page.evaluate("document.querySelectorAll('details').forEach((x) => (x.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_junit_fails_new_findings_alone(opsieve):
    devices = ("--device", "sim:mul-tail,topk-scratch", "--against", "sim:topk-scratch")
    done = opsieve("check", *devices, "--op", "mul,div,topk", "--cases", 900)
    suite = ET.parse(done.out / "junit.xml").find("testsuite")
    outcomes = {case.get("classname"): case[0].tag for case in suite}
    assert outcomes == {
        "opsieve.mul": "failure",
        "opsieve.topk": "skipped",
        "opsieve.div": "system-out",
    }
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")


def test_outside_text_stays_text(opsieve, tmp_path, page):
    case = write_case(tmp_path / "<img src=y>`.json", "mul", tensor("int8", [1]), 2, note=MARKUP)
    done = opsieve("replay", *NPU, case, env={**STANDIN, "STANDIN_ERROR": MARKUP})
    folder = (done.out / done.findings[0]["case"]).parent

    page.goto((done.out / "report.html").as_uri())
    assert page.locator("img").count() == 0
    assert page.inner_text("dl").count("<img src=") == 3
    assert "<img src=x> ]]> &" in ET.parse(done.out / "junit.xml").find(".//failure").text
    for markdown in (done.out / "summary.md", folder / "report.md"):
        html = MarkdownIt().render(markdown.read_text())
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html and "<a " not in html
    for script in (folder / "repro.py", done.out / "test_findings.py"):
        assert not any(isinstance(x, ast.Raise) for x in ast.walk(ast.parse(script.read_text())))
