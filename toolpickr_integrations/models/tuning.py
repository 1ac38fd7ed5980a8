"""Our change to all-MiniLM-L6-v2, and the tuned model that it makes. See docs/model-card.md."""

import hashlib
import lzma
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np

CHANGE = Path(__file__).with_name("minilm-tools.xz")  # Written by training/encoder.
TUNED_SHA256 = "10b6ff9a30f719ba2541efe8f0291cba6e1e5955bc0b51bbe12854c4aa11303a"


def tuned_path() -> Path:
    """Beside the hub's cache, in its folder for derived files, so that one `HF_HOME` holds both models."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "toolpickr", f"minilm-tools-{TUNED_SHA256[:12]}.onnx")


def apply_change(base: bytes) -> bytes:
    """The tuned ONNX file. The change holds the difference of each byte, so every machine gets the same."""
    with suppress(lzma.LZMAError, ValueError):
        change = np.frombuffer(lzma.decompress(CHANGE.read_bytes()), np.uint8)
        tuned = (np.frombuffer(base, np.uint8) + change).tobytes()
        if hashlib.sha256(tuned).hexdigest() == TUNED_SHA256:
            return tuned
    raise OSError(f"{CHANGE} is damaged, so reinstall toolpickr-integrations")


def keep(tuned: bytes) -> bool:
    """Store the model for the next start, and say if that worked. If not, each start makes it anew."""
    path = tuned_path()
    partial = path.with_name(f"{uuid.uuid4().hex}.incomplete")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(tuned)
            partial.replace(path)
            return True
        finally:
            partial.unlink(missing_ok=True)
    return False
