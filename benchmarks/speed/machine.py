"""The hardware and the versions that figures were measured with."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .bench import PEERS, Bench

_OURS = ("toolpickr-integrations", "numpy", "onnxruntime", "tokenizers", "faiss-cpu")
_THEIRS = ("toolpickr", "langchain", "llama-index-core", "sentence-transformers", "torch", "onnxruntime")


def describe(bench: Bench) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    theirs = bench.run(f"{__name__}:versions", _THEIRS, beside=PEERS[0]) if bench.peers_python else {}
    return {
        "processor": model[1] if model else platform.machine(),
        "system": platform.system(),
        "gigabytes": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "threads": bench.threads,
        "versions": {"ours": versions(_OURS), "peers": theirs},
    }


def versions(packages: tuple[str, ...]) -> dict[str, str]:
    return {"Python": platform.python_version(), **{package: version(package) for package in packages}}
