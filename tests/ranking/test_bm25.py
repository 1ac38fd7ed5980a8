import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.ranking.scorers.postings import K1, B, Counts, Postings


class PositiveIdf(BM25Okapi):
    """With Lucene's IDF, written out so that the oracle shares nothing with the code under test."""

    def _calc_idf(self, nd):
        self.idf = {term: math.log((self.corpus_size + 1) / (count + 0.5)) for term, count in nd.items()}


words = st.sampled_from("abcdefgh")


@given(st.lists(st.lists(words, max_size=8), min_size=1, max_size=8).filter(any), st.lists(words, max_size=4))
def test_postings_score_exactly_as_rank_bm25_does(documents, query):
    scores = np.zeros(len(documents), dtype=np.float32)
    Postings(Counts.of(documents)).add_scores(query, scores)
    assert scores == pytest.approx(PositiveIdf(documents, k1=K1, b=B).get_scores(query), abs=1e-5)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_catalogs_are_searchable(size):
    assert ToolSelector(TOOLS[:size], embedder=None).select("weather").ids == ["get_weather"]


def test_a_catalog_without_any_term_is_no_error():
    assert ToolSelector([Tool(name="the")], embedder=None).select("weather").ids == []


RECURSIVE = {
    "properties": {"root": {"$ref": "#/$defs/Node"}},
    "$defs": {"Node": {"properties": {"foliage": {}, "children": {"items": {"$ref": "#/$defs/Node"}}}}},
}


@pytest.mark.parametrize(
    ("fields", "request_"),
    [
        ({"tags": ["billing"]}, "bills"),
        ({"namespace": "gitHub"}, "git hub"),
        ({"description": "Reads the mail"}, "MAILS"),
        ({"description": "Calls getHTTPStatus"}, "http_status"),
        ({"description": "Узнать погоду в городе"}, "какая погода?"),
        ({"description": "查询城市的天气"}, "北京天气怎么样"),
        ({"description": "ファイルを削除する"}, "このファイルを消して"),
        ({"description": "ตรวจสอบสภาพอากาศ"}, "อากาศวันนี้"),
        ({"description": "날씨를 조회합니다"}, "오늘 날씨"),
        ({"description": "मौसम की जानकारी"}, "आज का मौसम"),
        ({"description": "Prévision météo"}, "meteo"),
        ({"parameters": {"properties": {"unit": {"enum": [*"bcefghjk", "kelvin"]}}}}, "in Kelvin"),
        ({"parameters": {"properties": {"a": {"anyOf": [{"properties": {"zipCode": {}}}]}}}}, "zip"),
        ({"parameters": RECURSIVE}, "foliage"),
    ],
)
def test_every_field_is_searched_in_any_script(fields, request_):
    selector = ToolSelector([*TOOLS, Tool(name="target", **fields)], embedder=None)
    assert selector.select(request_)[0].tool.name == "target"
