"""The page, in real Chromium."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import PATIENCE, running_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=1000 * PATIENCE)
NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def keyed(models):
    with running_server(
        models, "--default-model", "site", env={"CVAFORMER_API_KEY": "k3y"}
    ) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, keyed):
    """It fails the test on an error in a script, a dialog or a request to another host."""
    page, problems = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    own = (keyed.url, "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    yield page
    page.close()
    assert not problems


def curves(page, chart):
    return page.evaluate("id => Chart.getChart(id).data.datasets.map(each => each.label)", chart)


def test_from_the_key_to_the_download(page, keyed, site, tmp_path):
    page.goto(keyed.url)
    expect(page.locator("#messages")).to_contain_text("API key is wrong or missing")
    page.fill("#key", "k3y")
    page.click("text=Use key")
    expect(page.locator("#explanation-note")).to_contain_text("What each source adds")
    assert {"history", "forecast", "80% interval"} <= {*curves(page, "forecast")}
    assert {"temporal branch", "textual branch"} <= {*curves(page, "members")}

    site.drop(columns="solar").to_csv(tmp_path / "it's.csv")
    page.set_input_files("#file", tmp_path / "it's.csv")
    expect(page.locator("#messages")).to_contain_text("no column 'solar'")
    spiked = site.assign(load=site["load"] + 300 * (site.index == site.index[-30]))
    pd.concat({NAME: spiked, "b": site}, names=["id"]).to_csv(tmp_path / "it's.csv")
    page.set_input_files("#file", tmp_path / "it's.csv")
    expect(page.locator("#id option").first).to_have_text(NAME)
    expect(page.locator("#anomalies-note")).to_contain_text("1 in the latest")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    with page.expect_download() as download:
        page.click("#download")
    assert len(pd.read_csv(download.value.path())) == 2 * 4 * 12
    command = page.inner_text("#curl")
    assert ("--data-binary '@it'\\''s.csv'" in command, "k3y" in command) == (True, False)


def test_flags_for_anomalies_and_a_forecast_that_is_replaced(page, keyed, site, tmp_path):
    page.goto(keyed.url)
    page.fill("#key", "k3y")
    page.click("text=Use key")
    expect(page.locator("#results")).to_be_visible()
    when = site.index[-30]
    site.assign(load=site["load"] + 300 * (site.index == when)).to_csv(tmp_path / "site.csv")
    page.fill("#flags", f"--level 0.9999 --since {site.index[-60]:%Y-%m-%d}")
    page.set_input_files("#file", tmp_path / "site.csv")
    messages = page.evaluate("""async () => {
        document.getElementById("form").requestSubmit();
        document.getElementById("form").requestSubmit();
        await new Promise((done) => setTimeout(done));
        return document.querySelectorAll("#messages .error").length;
    }""")
    assert messages == 0
    expect(page.locator("#anomalies-note")).to_contain_text("1 since")
    expect(page.locator("#anomalies-list td").first).to_have_text(f"{when:%Y-%m-%d %H:%M}")


def test_the_schema_shows_with_no_other_host(page, keyed):
    page.goto(f"{keyed.url}/docs")
    expect(page.locator(".opblock-summary-path", has_text="/explain/table")).to_be_visible()
