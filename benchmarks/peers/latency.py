"""Print toolpickr's median time for one retrieval, as JSON.

    python -m benchmarks.peers.latency DATA

It searches the tools of bfcl_live with its own model, once for each distinct one-sentence request of that
set. No vector is stored. Set OMP_NUM_THREADS to choose the number of threads.
"""

import argparse
import json
import statistics
import time
from importlib.metadata import version
from pathlib import Path

from .accuracy import K
from .retrievers import Toolpickr
from .sets import one_sentence_requests, read_rows

SET = "bfcl_live"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path, help=f"a folder that holds the set {SET}")
    folder = parser.parse_args().data / SET
    tools, requests = read_rows(folder, "tools"), one_sentence_requests(folder)

    import torch

    peer = Toolpickr()
    peer.build(tools)
    for tool in tools[:10]:  # Warm up on other texts than the timed ones.
        peer.search(tool["description"], K)
    seconds = []
    for request in requests:
        start = time.perf_counter()
        peer.search(request, K)
        seconds.append(time.perf_counter() - start)
    report = {
        "peer": f"toolpickr {version('toolpickr')}",
        "set": SET,
        "tools": len(tools),
        "requests": len(requests),
        "threads": torch.get_num_threads(),
        "median_ms": round(statistics.median(seconds) * 1000, 2),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
