import pytest

from benchmarks.agent_runs import failures, shares
from toolpickr_integrations.evaluation import ReplayReport


def report(ours, alone):
    figures = {
        label: {"searches": searches, "billed": billed, "finished": 1}
        for label, (searches, billed) in (("selector", ours), ("search-alone", alone))
    }
    return ReplayReport(
        figures=figures, missed_tools=[], unknown_tools={}, denied_tools={}, runs=1, skipped=0, tools=1
    )


def test_searches_are_summed_and_bills_averaged_geometrically():
    reports = {"short": report((1, 400), (1, 100)), "long": report((1, 900), (9, 900))}
    assert shares(reports) == pytest.approx({"searches": 0.2, "billed": 2})
    assert list(failures(reports, {"searches": 0.25, "billed": 1.5})) == [
        "billed: 2.000 of searching alone, above 1.5"
    ]
