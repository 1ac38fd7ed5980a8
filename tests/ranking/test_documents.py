from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Tool
from toolpickr_integrations.ranking.text.documents import full_text, opening_text

texts = st.lists(st.sampled_from(["getHTTPStatus", "a_b", "__", "x", ":", "é", " ", " ", "\n"])).map("".join)


@given(texts, texts, st.integers(1, 20))
def test_the_opening_is_the_first_words_of_the_full_text(description, about, words):
    parameters = {"type": "object", "properties": {"userId": {"description": about}}}
    tool = Tool(name="get_user", description=description, parameters=parameters)
    assert opening_text(tool, words) == " ".join(full_text(tool).split()[:words])
