import re
from xml.etree import ElementTree

import nbclient
import nbformat

from toolpickr_integrations import Catalog, Match, Selection, Tool
from toolpickr_integrations._support.tables import Table, html_table, print_table, progress_bar, tables_text

MARKUP = "<script>x</script> & [bold]b[/red] :smile: $1 to $2 \\(x\\)"


def rows(page):
    return [["".join(cell.itertext()) for cell in row] for row in ElementTree.fromstring(page).iter("tr")][1:]


def test_markup_stays_text_in_html():
    page = Catalog([Tool(name="a", description=MARKUP, parameters={"properties": {"<b>": {}}})])._repr_html_()
    assert rows(page) == [["a", MARKUP, "<b>"]]
    assert all(text == "$" for text in ElementTree.fromstring(page).itertext() if "$" in text)


def test_a_long_catalog_is_cut_with_a_count():
    page = Catalog(Tool(name=f"t{n}") for n in range(1200))._repr_html_()
    assert len(rows(page)) == 50
    assert "1,200 tools, of which the first 50" in page


def test_a_selection_shows_scores_signals_and_prerequisites():
    selection = Selection([Match(Tool(name="pay"), 0.75, {"dense": 0.5, "bm25": 0.25})], [Tool(name="login")])
    assert rows(selection._repr_html_()) == [
        ["pay", "0.750", "dense 0.500, bm25 0.250", ""],
        ["login", "", "prerequisite", ""],
    ]
    assert "0 matches" in Selection()._repr_html_()


def test_markup_and_control_characters_stay_text_in_a_terminal(capsys):
    print_table(["Text", "Score"], [[MARKUP, 0.5], ["\x1b[2J\x9b\u202e", 1]])
    out = capsys.readouterr().out
    assert MARKUP in out
    assert r"\x1b[2J\x9b\u202e" in out


def test_progress_shows_on_stderr_once_reported(capsys):
    with progress_bar("Idle", True), progress_bar("Hidden", False) as report:
        report(1, 2)
    assert capsys.readouterr() == ("", "")
    with progress_bar("[/Busy]", True) as report:
        report(1, 2)
        report(2, 2)
    out, err = capsys.readouterr()
    assert out == ""
    assert "[/Busy]" in err
    assert "2/2" in err


def test_a_notebook_gets_one_bar_few_messages_and_html_tables():
    cell = nbformat.v4.new_code_cell(
        "from toolpickr_integrations._support.tables import Table, progress_bar, show_tables\n"
        "sent = []\n"
        "get_ipython().display_pub.register_hook(lambda message: sent.append(message) or message)\n"
        "with progress_bar('Busy', True) as report:\n    for n in range(5001): report(n, 5000)\n"
        "assert 0 < len(sent) < 500\n"
        "show_tables([Table('Title', ['Text'], [['<b>']])])"
    )
    bar, table = nbclient.execute(nbformat.v4.new_notebook(cells=[cell])).cells[0].outputs
    assert '<progress value="5000" max="5000">' in bar.data["text/html"]
    assert rows(table.data["text/html"]) == [["<b>"]]


def test_figures_are_set_to_the_right_also_where_they_come_formatted():
    table = Table("Costs", ("Tool", "Tokens"), [("a", "11,631"), ("b2", "9"), ("c", "-")])
    assert re.findall(r'<th style="text-align:(\w+)', html_table(table)) == ["left", "right"]
    assert {len(line) for line in tables_text([table]).splitlines()[1:]} == {len("Tool   Tokens")}
