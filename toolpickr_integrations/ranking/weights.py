"""Every tuned number of the ranking, in one frozen value.

One set serves all catalogs, and no benchmark set was held out: see "What was tuned on what" in
docs/benchmarks.md. Each group below says what is known of its origin. A "starting value" was picked with
recall on queries.jsonl in view, and tuning did not move it.

Limits on size and time are constants beside the code that they limit, and so are the numbers that stored
data depends on.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Scores are on the scale of a cosine: about 0.1 for an unrelated tool, and 0.7 for a close match."""

    # By scorer's name, the user's factor on its weight. See `weights` in `ToolSelector`.
    factors: Mapping[str, float] = field(default_factory=dict)

    # The signals. Fitted to the requests of the six usage.jsonl files, and to pairs of them joined into one.
    best_phrase: float = 0.45  # How far a cosine moves towards that of the request's best phrase.
    all_words: float = 0.65  # BM25 over all of a tool's words.
    parameter_words: float = 0.2  # BM25 over the parameters' words alone.
    name_coverage: float = 7.0  # On the cube of the share of a tool's name that the request has.
    summary_coverage: float = 4.5  # On the share of its description and tags that the request has.

    # The signals, continued. Starting values.
    bm25: float = 0.02  # The weight of the bm25 scorer, beside 1 for the cosine.
    typo: float = 0.7  # What a corrected word counts, beside 1 for a word as it was typed.
    without_dense: float = 3.5  # Raises bm25 to the scale of the thresholds below when there is no cosine.

    # The odds that a part of a message holds the request. Starting values, except for the last. The rules
    # for pastes were developed with the model-written wrappings of benchmarks/scenarios.py in view.
    clause: float = 1.0  # The unit. With 0, messages are not split into clauses.
    whole_message: float = 2.0  # A message or passage, beside its clauses.
    paste: float = 0.1  # A long message as a whole.
    passage_without_request: float = 0.05  # An end of a long message that asks for nothing.

    # Fusing the parts. Starting values, except for the last two, added when the signals were fitted.
    temperature: float = 0.1  # Of the softmax that turns a part's scores into chances.
    no_tool_score: float = 0.5  # The score of "no tool fits", which competes in that softmax.
    levelling: float = 0.8  # 1 makes all parts equally sure of their best tool, and 0 keeps the raw scores.
    clear_match: float = 0.35  # Above this score, a text counts as asking for the tool.
    winner_bonus: float = 0.15  # For each part's best tool, if that is a clear match.

    # Follow-ups. Developed with benchmarks/scenarios.py in view; no fit to labelled follow-ups is recorded.
    # The first five are the coefficients of a logistic model of "this message continues the turn before".
    reply_intercept: float = 10.5
    reply_if_pending: float = 1.5  # The assistant asked a question, and has called no tool yet.
    reply_if_continues: float = 2.5  # The message starts with a word such as "yes", "and" or "instead".
    reply_per_log_word: float = -6.5  # On the logarithm of the number of its subject words.
    reply_per_score: float = -12.0  # On the best score that it gets alone.
    own_share: float = 0.3  # A message keeps what it scores above `clear_match` as its weight, up to this.
    most_after_call: float = 0.5  # Caps the chance after a call, since the called tool is offered anyway.
    least_if_pending: float = 0.2  # The least chance while a question is pending.
    checking_question: float = 0.1  # The weight of a question that the assistant asks before any call.
    negligible: float = 0.02  # Earlier turns are not scored once their share is less than this.

    # Learned requests. Starting values, except for `learned_tfidf`, `own_text_decay` and `stray_share`,
    # which were added later with no recorded fit.
    own_vector: float = 2.0  # In a tool's centre, how many requests its own vector counts as.
    neighbour_temperature: float = 0.05  # Of the vote among the requests that are near a text.
    description_bonus: float = 0.1  # Added to the cosine of a tool's own text in that vote.
    learned_words: float = 0.01  # BM25 over the words of a tool's requests.
    learned_tfidf: float = 0.25  # On the nearest request's TF-IDF cosine, when there are no vectors.
    own_text_decay: float = 1.5  # The usual score counts (tools / requests) to this power.
    same_request: float = 0.95  # From this similarity on, a text counts as the learned request itself.
    same_request_lead: float = 0.01  # How far the tools of that request are put ahead of the best other.
    partner_share: float = 0.5  # A partner was used in more than this share of a tool's requests.
    partner_gap: float = 0.1  # The best tool's partners score at most this far below it.
    stray_share: float = 0.25  # A tool with less than this share of the usual tool's calls is ignored.
    # In trading places, a tool loses at most this, divided by what its usual score counts. So a few requests
    # cannot overrule a description. Chosen on held-out halves of five usage.jsonl files.
    most_lost: float = 0.03

    # Examples that describe another tool. Starting values, checked on usage.jsonl given as examples.
    copied_words: float = 0.75  # The share of words in common from which an example is a copy.
    copied_meaning: float = 0.55  # The same for its cosine to the other tool,
    copied_lead: float = 0.2  # which must also be this much higher than that to its own.

    # On the cross-encoder's logit. Chosen on the measured requests of all sets.
    cross_encoder: float = 0.03


DEFAULT_WEIGHTS = Weights()
