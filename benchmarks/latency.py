"""Our median `select` over distinct one-sentence requests: python -m benchmarks.latency DATA"""

import json
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.peers.sets import one_sentence_requests
from toolpickr_integrations import Catalog, ToolSelector


def main(folder: Path) -> None:
    selector = ToolSelector(Catalog.from_file(folder / "tools.jsonl"))
    selector.select("warm up")
    seconds = []
    for request in one_sentence_requests(folder):
        started = time.perf_counter()
        selector.select(request)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"set": folder.name, "requests": len(seconds), "median_ms": median(seconds) * 1000}))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "bfcl_live")
