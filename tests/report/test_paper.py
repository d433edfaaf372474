"""Tables on paper, on a desktop and on a phone."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pages import report
from support import blobs, quiet_fit

from bellmix.analysis.describing import describe
from bellmix.analysis.extras import Extras
from bellmix.data.validation import InputRules
from bellmix.grouping.driver import Request, cluster
from bellmix.mixture.description import component_cells
from bellmix.report.groups import write_groups_report

# In CSS pixels, between the margins of A4.
PAPER_WIDTH = 680
LINES = "all => all.map(line => [...line.cells].map(cell => cell.textContent))"


def table_of(k, d):
    """Separate groups, in columns of very different units and with some awkward names."""
    X = blobs(np.random.default_rng(0).normal(20, 6, (k, d)), 40)[0]
    names = ["W" * 45, "a name of very many short words that goes on and on", "concentration_mg_l"]
    names += [f"measure {j}" for j in range(d)]
    return pd.DataFrame(X * 10.0 ** (np.arange(d) % 10 - 5), columns=names[:d])


@pytest.fixture(scope="module", params=["30 columns", "1 column", "12 groups"])
def written(request, tmp_path_factory):
    """A report's address, and figures that it must hold."""
    folder, kind = tmp_path_factory.mktemp("paper"), request.param
    X = table_of(*{"30 columns": (8, 30), "1 column": (2, 1), "12 groups": (12, 4)}[kind])
    rows = InputRules().rows(X)
    if kind == "12 groups":
        found = cluster(rows, Request(12, None), np.random.RandomState(0))
        write_groups_report(folder / "report.html", found, rows, title="", command="")
        tables = [found.cells(), found.profile_cells()]
    else:
        counts, shapes = ([7, 8], "diag") if kind == "30 columns" else (range(1, 7), "auto")
        model = quiet_fit(X, counts, covariance_type=shapes)
        extras = Extras(describe(model.mixture_, rows), model.bootstrap(X, 3))
        report(folder, model._result, X, extras=extras)
        tables = [component_cells(model.mixture_), model.selection_.cells_by_k()]
        tables.append([line[1:] for line in extras.bootstrap.cells()])
    figures = {cell for cells in tables for line in cells[1:] for cell in line[1:]}
    return (folder / "report.html").as_uri(), figures


def squeezed(text):
    """A PDF has its own spaces, and marks a hyphen at the end of a line."""
    return re.sub(r"\s", "", re.sub("[\x02\ufffe]", "-", text))


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_every_cell_of_every_table_is_printed(browser, written, paper):
    pdfium, page = pytest.importorskip("pypdfium2"), browser.new_page()
    page.goto(written[0])
    if page.locator("#slider").count():
        # Paper shows the last iteration.
        page.press("#slider", "End")
    lines = Counter(squeezed("".join(line)) for line in page.locator("tr").evaluate_all(LINES))
    sheets = pdfium.PdfDocument(page.pdf(format=paper))
    printed = squeezed("".join(sheet.get_textpage().get_text_range() for sheet in sheets))
    assert len(lines) > 20
    assert [line for line, times in lines.items() if printed.count(line) < times] == []
    assert [figure for figure in written[1] if squeezed(figure) not in printed] == []


@pytest.mark.parametrize(("media", "width"), [("print", PAPER_WIDTH), ("screen", 1280)])
def test_no_table_is_wider_than_paper_or_a_desktop(browser, written, media, width):
    """A browser would print a wider page too, but by shrinking all its type."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(written[0])
    excess = "all => all.map(table => table.offsetWidth - table.parentNode.offsetWidth)"
    assert max(page.locator("table").evaluate_all(excess)) <= 0
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_on_a_phone_exactly_the_tables_that_scroll_say_so(browser, written):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(written[0])
    page.wait_for_selector(".overflows", timeout=5000)
    frames = page.locator(".frame").all()
    hides = "box => box.scrollWidth > box.clientWidth + 1"
    scrolls = [frame.locator(".scroll").evaluate(hides) for frame in frames]
    assert [frame.locator(".hint").is_visible() for frame in frames] == scrolls
    assert set(scrolls) == {True, False}
    assert page.evaluate("document.documentElement.scrollWidth") == 390
