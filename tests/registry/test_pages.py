import json
import re

import pytest

from ktflow.registry.pages import add_report
from tests.fixtures.browser import open_served


def links(store, number):
    with store.connect() as client:
        return re.findall(r"\[(.*?)\]\(#", client.get_model_version(store.name, str(number)).description)


@pytest.mark.parametrize(("model", "linked"), [("dkt", ["the backtest"]), ("fused", [])])
def test_a_version_links_to_the_last_backtest_of_its_own_model(grouped_run, new_store, tmp_path, model, linked):
    run = grouped_run.copy(tmp_path / "run")
    (run.root / "backtest.json").write_text(json.dumps({"model": model, "log": None}))
    (run.root / "backtest.html").write_text("<p>A chart</p>")
    store = new_store(run)
    assert links(store, 1) == ["questions", "concepts", *linked]
    add_report(store, store.find(1), run.root / "backtest.html")
    assert links(store, 1) == ["questions", "concepts", "the backtest"]


@pytest.mark.slow
def test_each_report_is_one_click_from_a_version(workspace, kt_here, start_server, browser):
    from playwright.sync_api import expect

    assert "links to the chart" in kt_here("backtest", "--periods", 2, "--workspace", workspace)
    with start_server("ktflow.cli", "ui", "--workspace", workspace) as ui:
        page = open_served(browser, str(ui.base_url).rstrip("/"), "#/models/knowledge-tracer/versions/1")
        shown = {
            "the run's report": lambda tab: tab.frame_locator("iframe").locator("#concepts svg.curve"),
            "questions": lambda tab: tab.get_by_text("discrimination", exact=True),
            "concepts": lambda tab: tab.get_by_text("learning_rate", exact=True),
            "the backtest": lambda tab: tab.frame_locator("iframe").locator(".main-svg"),
        }
        for title, content in shown.items():
            with page.expect_popup() as opened:
                page.get_by_role("link", name=title, exact=True).click()
            expect(content(opened.value).first).to_be_visible(timeout=60_000)
            opened.value.close()
