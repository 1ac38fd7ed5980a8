import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolpickr_integrations.models.base import normalise
from toolpickr_integrations.models.minilm import default_embedder

WORDS = st.sampled_from(["send", "email", "weather", "Zoë", "東京", "42", "unsubscribing", "?"])
TEXTS = st.lists(WORDS, min_size=1, max_size=40).map(" ".join)

FORKS = """
import os, signal, sys, threading, warnings
from toolpickr_integrations.models.minilm import default_embedder

warnings.filterwarnings("ignore", ".*multi-threaded.*fork")
model, texts, done = default_embedder(), ["a", "b"], threading.Event()
expected, session = model.embed_documents(texts), model._session

def child():
    if not (pid := os.fork()):
        signal.alarm(20)
        right = (model.embed_documents(texts) == expected).all()
        sys.exit(1 if not right else 10 if model._session is session else 20)
    return {10: "shares", 20: "reloads"}.get(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), "fails")

def work():
    while not done.is_set():
        model.embed_documents(["word " * 30])

print(child(), flush=True)
for _ in range(3):
    threading.Thread(target=work).start()
outcomes = [child() for _ in range(6)]
done.set()
print(*outcomes)
"""


def in_new_process(code):
    default_embedder()  # The model is in the hub's cache from here on.
    settings = ("ORT_DISABLE_TELEMETRY", "TOKENIZERS_PARALLELISM")
    environment = {name: value for name, value in os.environ.items() if name not in settings}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@settings(max_examples=15, deadline=None)
@given(st.lists(TEXTS, min_size=2, max_size=4))
def test_a_vector_depends_on_its_text_alone(texts):
    model = default_embedder()
    alone = [model.embed_documents([text])[0] for text in texts]
    np.testing.assert_array_equal(model.embed_documents(texts), alone)
    np.testing.assert_allclose([model.embed_phrases([text])[0][0] for text in texts], alone, atol=1e-6)


@pytest.mark.parametrize(
    ("clauses", "own_passes"),
    [
        (["Book a flight to Rome.", "The flight should leave on Monday."], 0),
        (
            [
                "Water the tomatoes and the cucumbers in my greenhouse every morning before the sun is up.",
                "Calculate the compound interest on a mortgage loan of 200,000 dollars at a fixed rate.",
            ],
            2,
        ),
        (["word " * 300, "word at the far end"], 2),
    ],
)
def test_only_a_clause_on_another_subject_or_past_the_limit_gets_its_own_pass(clauses, own_passes):
    model, message = default_embedder(), " ".join(clauses)
    _, *vectors = model.embed_phrases([message, *clauses])
    alone = [model.embed_phrases([clause])[0] for clause in clauses]
    assert sum(map(np.array_equal, vectors, alone)) == own_passes


def test_a_clause_is_nearer_its_own_vector_with_the_rest_taken_out():
    model, clause = default_embedder(), "Water the tomatoes in my greenhouse."
    message = f"{clause} Calculate compound interest on the mortgage loan."
    alone = normalise(model.embed_documents([clause])[0])
    pooled = model._read(message).tokens[1 : len(model._read(clause).tokens) - 1].mean(axis=0)
    assert (
        normalise(pooled) @ alone + 0.03
        < normalise(model.embed_phrases([message, clause])[1][0]) @ alone
        < 0.99
    )


@pytest.mark.parametrize(
    ("words", "width", "starts"),
    [(3, 5, []), (4, 5, [0, 1]), (7, 5, [0, 2, 4]), (1000, 16, range(0, 256, 16))],
)
def test_phrases_are_runs_of_tokens_that_reach_the_end(words, width, starts):
    model, text = default_embedder(), "word " * words
    tokens = model._read(text).tokens
    runs = [tokens, *(tokens[start : start + width] for start in starts)]
    np.testing.assert_allclose(model.embed_phrases([text])[0], [run.mean(axis=0) for run in runs], atol=1e-6)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_a_child_embeds_and_avoids_a_session_that_was_in_use_at_the_fork():
    idle, *busy = in_new_process(FORKS).split()
    assert idle == "shares"
    assert "reloads" in busy
    assert "fails" not in busy


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads through /proc")
def test_a_warm_start_imports_no_downloader_and_leaves_no_thread():
    code = """
import os, sys, time
from toolpickr_integrations.models.minilm import default_embedder
before = set(os.listdir("/proc/self/task"))
default_embedder().embed_documents(["a", "b"])
time.sleep(0.2)  # A thread that was joined stays listed for a moment.
print(set(os.listdir("/proc/self/task")) - before, "huggingface_hub.file_download" in sys.modules)
"""
    assert in_new_process(code) == "set() False"


@pytest.mark.parametrize("delay", [0.02, 0.1, 0.3, 1])
def test_a_process_may_exit_while_a_thread_loads_or_runs_the_model(delay):
    code = f"""
import threading, time
from toolpickr_integrations.models.minilm import default_embedder

def work():
    while True:
        default_embedder().embed_documents(["word " * 30])

threading.Thread(target=work, daemon=True).start()
time.sleep({delay})
"""
    assert in_new_process(code) == ""
