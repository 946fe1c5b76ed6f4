import html
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import jaxirt
from jaxirt.report import write_report
from jaxirt.report.evidence import Evidence
from jaxirt.report.findings import findings, verdict
from tests import oracles

ODD = "<b>$x_{1</b>"
SOURCE = '"><script>alert(1)</script>.csv'


def checked(data):
    evidence = Evidence(jaxirt.fit(data), jaxirt.fit_surprisal(data))
    return evidence, {finding.title: finding for finding in findings(evidence)}


@pytest.fixture(scope="module")
def flawed(tmp_path_factory, scale):
    """One item is reversed, one is noise, and one mostly copies another in reverse."""
    random, table = np.random.default_rng(1), scale.table.copy()
    table["q1"], table["q2"] = 3 - table["q1"], random.integers(4, size=810)
    table["q4"] = 3 - table["q4"].mask(random.random(810) < 0.6, table["q3"])
    table = table.rename(columns={"q1": ODD, "q2": "睡眠"}, index="patient-{}".format)
    with pytest.warns(jaxirt.FitWarning, match="Negative slope"):
        fits = jaxirt.fit(table), jaxirt.fit_surprisal(table)
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, write_report(path, *fits, source=SOURCE)


def test_planted_faults_are_found_and_come_first(flawed):
    path, found = flawed
    tagged = {finding.tag: finding.items for finding in found if finding.level == "problem"}
    assert tagged["reversed"] == (ODD, "q4") and tagged["weak"] == ("睡眠",)
    assert tagged["dependent"][:2] == ("q3", "q4")
    page = path.read_text(encoding="utf-8")
    parts = ["2 items run in reverse", 'id="models"', 'id="items"', 'id="scores"']
    assert sorted(parts, key=page.index) == parts


def test_the_page_escapes_names_and_holds_no_id_or_address(flawed):
    page = flawed[0].read_text(encoding="utf-8")
    assert html.escape(ODD) in page and "<b>" not in page and "<script" not in page
    assert "patient-" not in page and not re.search("https?://", page)


def test_a_sound_scale_raises_no_alarm(scale):
    evidence, found = checked(scale.table)
    assert {finding.level for finding in found.values()} == {"fine"} and len(found) == 6
    assert verdict(evidence).startswith("The graded model predicts held-out people better")


def test_a_second_dimension_is_found_with_its_items():
    table = oracles.simulate(810, 9, 4, seed=0, slopes=(1.6, 2.4)).table
    other = oracles.simulate(810, 9, 4, seed=1, slopes=(1.6, 2.4)).table
    mixed = np.random.default_rng(0).random((810, 1)) < np.repeat([0, 0.75], [6, 3])
    finding = checked(table.mask(mixed, other))[1]["There is a second dimension"]
    sides = [set(re.findall(r"q\d", side)) for side in finding.text.split("apart from")]
    assert {"q7", "q8", "q9"} in sides and finding.level == "problem"


def test_a_check_that_cannot_run_is_never_called_fine(scale):
    data = jaxirt.Responses(scale.table.assign(w=[1, 2] * 405), weights="w")
    found = checked(data)[1]
    assert found["Overall fit"].level == found["Item fit"].level == "unchecked"
    assert "sampling weights" in found["Overall fit"].text
    assert not any("misfit" in title for title in found)


def test_an_item_that_dif_cannot_test_is_never_called_fine(scale):
    table = scale.table.assign(site=["a", "b"] * 405)
    table["q1"] = table["q1"].where(table["site"] == "a")
    found = checked(jaxirt.Responses(table, group="site"))[1]
    assert "q1 could not be tested" in found["Differences between groups"].text
    assert "No differential item functioning" not in found


def test_dif_that_empties_an_option_is_reported(scale):
    table = scale.table.assign(site=["a", "b"] * 405)
    table.loc[(table["site"] == "b") & (table["q1"] == 3), "q1"] = 2
    found = checked(jaxirt.Responses(table, group="site"))[1]
    assert "q1" in found["1 item works differently between groups"].text
    assert "No differential item functioning" not in found


def test_fits_of_different_data_are_refused(tmp_path, scale, graded):
    with pytest.raises(ValueError, match="same data"):
        write_report(tmp_path / "r.html", graded, jaxirt.fit_surprisal(scale.table[::-1]))
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def browser():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the path")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=found)
        yield browser
        browser.close()


# The texts of a figure that stick out of it or overprint each other, and what widens the page.
FAULTS = """() => {
    const faults = [];
    for (const svg of document.querySelectorAll("svg")) {
        const frame = svg.getBoundingClientRect();
        if (!frame.width) continue;
        const texts = [...svg.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
        texts.forEach(([text, a], i) => {
            const out = a.left < frame.left - 2 || a.right > frame.right + 2
                || a.top < frame.top - 2 || a.bottom > frame.bottom + 2;
            const over = texts.slice(0, i).some(([, b]) => a.left + 2 < b.right
                && b.left + 2 < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom);
            if (out || over) faults.push(text.textContent);
        });
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page");
    return faults;
}"""


@pytest.mark.parametrize("width", [1280, 375])
def test_a_browser_loads_it_offline_without_error(browser, flawed, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(flawed[0].as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [flawed[0].as_uri()]
    assert page.inner_text("h1") == SOURCE and ODD in page.inner_text("#item-1 h4")
    assert page.locator("svg text").all_text_contents().count(ODD) == 4
    assert page.evaluate(FAULTS) == []
    assert page.is_hidden("#item-1 .surprisal")
    page.check("#surprisal")
    assert page.is_visible("#item-1 .surprisal") and page.is_hidden("#item-1 .probability")
    assert page.evaluate(FAULTS) == [] and errors == []


@pytest.mark.slow
def test_findings_do_not_depend_on_which_group_comes_first(scale, graded):
    narrow, found = np.abs(scale.theta + np.random.default_rng(0).normal(0, 0.5, 810)) < 0.7, []
    for labels in narrow, ~narrow:
        evidence, own = checked(jaxirt.Responses(scale.table.assign(g=labels), group="g"))
        found.append((evidence.reliability, own["No weak or reversed items"].text))
    assert found[0] == (pytest.approx(found[1][0], abs=1e-4), found[1][1])
    assert found[0][0] == pytest.approx(graded.reliability()["marginal"].item(), abs=0.02)


@pytest.mark.slow
def test_curves_with_an_option_for_omissions_are_refused(tmp_path, scale):
    table = scale.table.mask(np.eye(810, 9, dtype=bool) | np.eye(810, 9, -9, dtype=bool))
    fits = jaxirt.fit(table), jaxirt.fit_surprisal(table, missing="option", penalty=1e4)
    with pytest.raises(ValueError, match="takes the default"):
        write_report(tmp_path / "r.html", *fits)
