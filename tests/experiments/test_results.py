import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from ktflow.experiments.tables import Name, Table, as_latex, as_markdown

NAME = "=1+1 </script><b>a|b</b> 50% \\x"
HARD_TEXT = st.text("ab \n\r\\|`*_[]()<>&%$#{}~^!", min_size=1, max_size=12)


def table_of(name):
    return [Table("Title", "Note", ["Name", "Value"], [[Name(name), "1"]])]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(HARD_TEXT)
def test_a_name_stays_text_in_markdown(name):
    page = MarkdownIt().enable("table").render(as_markdown(table_of(name)))
    assert re.findall(r"<(\w+)", page.partition("<tbody>")[2]) == ["tr", "td", "code", "td"]
    assert "<td>1</td>" in page


@settings(derandomize=True, max_examples=50, deadline=None)
@given(HARD_TEXT)
def test_a_name_stays_text_in_latex(name):
    cell = as_latex(table_of(name)).splitlines()[7].removesuffix(r" & 1 \\")
    escapes = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\{[\[*]\}"
    assert set(re.sub(escapes, "", cell)) <= set("ab `]()!")


@pytest.fixture(scope="module")
def oddly_named(empty_lab, tmp_path_factory):
    lab = empty_lab.copy(tmp_path_factory.mktemp("named") / "lab")
    sweep = {"keys": ["dkt.network.width"], "values": [8, 4]}
    lab.write(data={NAME: {"path": "log.csv"}}, sweeps={NAME: sweep}, metrics=["auc", "rmse"]).run()
    return lab


def test_a_name_stays_text_in_csv(oddly_named):
    for table in ("trials", "summary", "paired"):
        assert f"'{NAME} = 4" in oddly_named.read(table)["variant"]


def test_figures_from_a_simulated_log_are_labelled_so(oddly_named):
    for file in ("trials.csv", "summary.csv", "paired.csv", "results.md", "results.tex", "sensitivity.html"):
        assert "simulated: =1+1" in (oddly_named.out / file).read_text()


@pytest.mark.slow
def test_the_plots_draw_the_means_offline_and_names_stay_text(oddly_named):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    address, requests, problems = (oddly_named.out / "sensitivity.html").as_uri(), [], []
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_context(offline=True).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        assert page.locator(".xtitle").all_text_contents() == [NAME, NAME]
        assert page.locator("h2").inner_text() == NAME
        assert page.locator(".scatterlayer .point").count() == 8
        assert not page.locator(".modebar-btn").count()  # one of Plotly's would upload the chart
        drawn = page.evaluate("document.querySelector('.chart').data[1].y")
    assert drawn == pytest.approx(oddly_named.read("trials")["test_auc"].to_list())
    assert (requests, problems) == ([address], [])
