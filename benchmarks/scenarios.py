"""Ways in which people wrap a request. The wording is model-written, and was not taken from any set."""

import random
import re
from pathlib import Path
from typing import Any

Messages = list[dict[str, Any]]

QUESTIONS = [
    "Shall I go ahead?",
    "I can do that. Do you want me to proceed?",
    "Just to confirm, is that what you need?",
    "Would you like me to take care of it now?",
    "Happy to help. Should I start?",
    "Before I continue: are those details correct?",
    "That may take a moment. Is that all right?",
    "Do I have your permission to run this?",
]
CONFIRMATIONS = [
    *("yes", "Yes please", "ok", "Sure, go ahead.", "yep, do it", "That's right.", "Sounds good, thanks!"),
    *("Please proceed.", "Absolutely", "Go for it", "Make it so.", "Sounds like a plan", "Works for me"),
    *(
        "You got it",
        "Fire away",
        "By all means",
        "I confirm.",
        "Why not",
        "Be my guest",
        "👍",
        "y",
        "Sí, claro",
    ),
    *("Yes, that is exactly what I had in mind.", "Green light from my side", "Oui, vas-y", "Roger that"),
    *("Correct, all the details are fine.", "Sure thing, whenever you're ready", "Ja, bitte", "好的"),
    *("You have my permission, run it", "That would be very helpful, thank you", "Let's give it a try"),
]
DETAILS = [
    ("Which city?", "Lima"),
    ("For what date?", "next Tuesday"),
    ("How many do you need?", "3"),
    ("Which one do you mean?", "the second one"),
    ("Under what name?", "Maria Rossi"),
    ("Here is the result.", "and for tomorrow?"),
    ("Done.", "same again, but for Berlin"),
    ("That is all I found.", "what about last year?"),
    ("It failed with a timeout.", "try again"),
]
CLOSINGS = [
    "Done.",
    "Here is what I found.",
    "That is finished. Anything else?",
    "All set! Can I help further?",
]
SMALL_TALK = [
    *("Hi!", "Hello there", "Good morning", "How are you today?", "Thanks, that's all", "Thank you so much!"),
    *(
        "Bye for now",
        "See you later",
        "You're great",
        "lol",
        "Never mind",
        "Who are you?",
        "Nice to meet you",
    ),
    *("That's funny", "Sorry, my mistake", "Have a good weekend", "Hmm, let me think", "What's up?", "Wow"),
    *("I appreciate it", "No worries", "Are you still there?", "That makes sense", "Long time no see"),
]
PROSE = (Path(__file__).parent / "prose.txt").read_text("utf-8").split("\n\n")


def _turns(*texts: str) -> Messages:
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def confirmed(request: str, others: list[str], rng: random.Random) -> Messages:
    return _turns(request, rng.choice(QUESTIONS), rng.choice(CONFIRMATIONS))


def detailed(request: str, others: list[str], rng: random.Random) -> Messages:
    return _turns(request, *rng.choice(DETAILS))


def after_another_topic(request: str, others: list[str], rng: random.Random) -> Messages:
    return _turns(rng.choice(others), rng.choice(CLOSINGS), request)


def beside_a_paste(request: str, others: list[str], rng: random.Random) -> Messages:
    """600 words before or after the request, set off by a blank line or run together with it."""
    gap = rng.choice(["\n\n", " "])
    prose = gap.join(rng.sample(PROSE, 6)).strip()
    return _turns(gap.join(rng.choice([(request, prose), (prose, request)])))


def mistyped(request: str, others: list[str], rng: random.Random) -> Messages:
    """A letter is dropped, or two are swapped, in a third of the longer words."""

    def slip(match: re.Match[str]) -> str:
        word, at = match[0], rng.randrange(1, len(match[0]) - 1)
        slips = [word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :]]
        return rng.choice(slips) if rng.random() < 1 / 3 else word

    return _turns(re.sub(r"[A-Za-z]{6,}", slip, request))


SCENARIOS = {
    "question and bare confirmation": confirmed,
    "short detail or continuation": detailed,
    "unrelated earlier turn": after_another_topic,
    "600 words of prose": beside_a_paste,
    "typos": mistyped,
}
