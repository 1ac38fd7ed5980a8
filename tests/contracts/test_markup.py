"""What users write stays text wherever it is shown."""

import io
import re
import unicodedata
from contextlib import redirect_stderr, redirect_stdout
from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from toolpickr_integrations import Catalog, Match, Selection, Tool
from toolpickr_integrations._support.tables import progress_bar, show_tables
from toolpickr_integrations.evaluation import check, evaluate
from toolpickr_integrations.selection.result import selection_table

MARKUP = [
    "<b>",
    "</td>",
    "<!--",
    "&lt;",
    '"',
    "[red]",
    "[/x]",
    ":smile:",
    "$",
    "\\(",
    "\\",
    "_",
    "{0}",
    "=1+1",
]
CONTROLS = "\x00\x07\x08\x1b\x7f\x9b\u061c\u200f\u202e\u2066\U000e0041"
EVERYTHING = ["".join(MARKUP[:7]), "".join(MARKUP[7:]) + "$", CONTROLS]
TABLE_TAGS = {"div", "table", "caption", "thead", "tbody", "tr", "th", "td", "span", "p"}


def texts(examples):
    def decorate(test):
        for text in EVERYTHING:
            test = example(text)(test)
        pieces = st.lists(st.sampled_from([*MARKUP, *CONTROLS]), min_size=1, max_size=4)
        return settings(max_examples=examples)(given(pieces.map("".join))(test))

    return decorate


def spelt_out(text):
    return "".join(ascii(letter)[1:-1] if letter in CONTROLS else letter for letter in text)


def tool_of(text):
    return Tool(
        name=text, namespace=text, description=text, tags=[text], parameters={"properties": {text: {}}}
    )


def report_of(text):
    """The case misses, so the report lists the text as an id, a request, a description and a label."""
    tool = tool_of(text)
    cases = [{"id": text, "query": text, "relevant": [tool.id]}]
    decoy = Tool(name="decoy", description="zebra")
    cases.append({"query": "zebra", "relevant": [tool.id]})
    return evaluate([tool, decoy], cases, 1, {"all": "all-tools", "words": "bm25", text: "bm25"})


def is_inert(shown):
    return not any(unicodedata.category(letter) in ("Cc", "Cf") for letter in shown.replace("\n", ""))


@texts(30)
def test_in_a_notebook(text):
    tool, report = tool_of(text), report_of(text)
    for shown in (Catalog([tool]), Selection([Match(tool, 1.0, {text: 1.0})], [tool]), report):
        page = ElementTree.fromstring(f"<div>{shown._repr_html_()}</div>")
        assert {element.tag for element in page.iter()} <= TABLE_TAGS
        assert spelt_out(text) in ["".join(cell.itertext()) for cell in page.iter("td")]
        # MathJax looks for a formula within one text node.
        assert all(len(node) == 1 for node in page.itertext() if re.search(r"[$\\]", node))
        assert is_inert("".join(page.itertext()) + repr(shown))
    frame = ElementTree.fromstring(re.sub("[\0-\b\x1b]", "", report.to_dataframe().to_html()))
    assert {element.tag for element in frame.iter()} <= TABLE_TAGS


@texts(30)
def test_in_a_check(text):
    report = check([tool_of(text), tool_of(text).replace(name="twin")])
    page = ElementTree.fromstring(f"<div>{report._repr_html_()}</div>")
    assert {element.tag for element in page.iter()} <= TABLE_TAGS
    with redirect_stdout(io.StringIO()) as printed:
        report.show()
    assert report.findings
    assert is_inert("".join(page.itertext()) + printed.getvalue())


@texts(30)
def test_in_a_terminal(text):
    report = report_of(text)

    def progress():
        with progress_bar(text, True) as update:
            update(1, 1)

    for show in (
        report.show,
        progress,
        lambda: show_tables([selection_table(Selection([Match(tool_of(text), 1.0, {})]))]),
    ):
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            show()
        assert is_inert(printed.getvalue())
        assert spelt_out(text)[:30] in printed.getvalue()  # A longer cell may be wrapped.


@texts(3)
def test_in_a_plot(text):
    ax = report_of(text).plot_recall(Figure().subplots())
    ax.figure.draw_without_rendering()
    label = ax.get_legend().get_texts()[-1]
    assert (label.get_text(), label.get_parse_math()) == (spelt_out(text), False)


def test_a_frame_holds_no_text_that_a_spreadsheet_could_run():
    tool = tool_of("=1+1")
    cases = [{"id": "=1+1", "query": "=1+1", "relevant": [tool.id]}]
    assert "=" not in evaluate([tool], cases, retrievers="bm25").to_dataframe().to_csv()
