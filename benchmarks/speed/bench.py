"""What every section shares: the data, the sample sizes, and a process for each system."""

import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.peers.sets import read_rows

ROOT = Path(__file__).parents[2]
SETS = ("bfcl_live", "sealtools", "aws")

OURS, LIMIT, LEXICAL, BM25 = "ours", "the limit", "ours, lexical only", "LangChain BM25"
PEERS = ("toolpickr", "LangChain embedding", "LlamaIndex")
GIVEN_OURS = tuple(f"{peer}, our embedder" for peer in PEERS)

_OUR_SYSTEMS = {
    OURS: ["benchmarks.speed.ours:Ours"],
    LEXICAL: ["benchmarks.speed.ours:Lexical"],
    LIMIT: ["benchmarks.speed.ours:OnePass"],
}
_PEER_SYSTEMS = {
    **{name: ["benchmarks.peers.timed:load", name, False] for name in (*PEERS, BM25)},
    **{
        name: ["benchmarks.peers.timed:load", peer, True]
        for name, peer in zip(GIVEN_OURS, PEERS, strict=True)
    },
}
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


@dataclass(frozen=True)
class Sizes:
    """How much is measured.

    Attributes:
        peer_requests: By set. The slowest peers take most of a second for one request on aws.
        requests: The most that any section takes from a set.
    """

    peer_requests: Mapping[str, int]
    requests: int
    repeats: int
    copies: int


FULL = Sizes({"bfcl_live": 120, "sealtools": 50, "aws": 25}, requests=600, repeats=3, copies=10)
QUICK = Sizes(dict.fromkeys(SETS, 5), requests=16, repeats=1, copies=2)


class Worker:
    """The other end of `benchmarks.speed.worker`."""

    def __init__(self, process: subprocess.Popen[str], name: str) -> None:
        self._process, self._name = process, name

    def ask(self, *message: Any) -> Any:
        print(json.dumps(message, default=os.fspath), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise SystemExit(f"The process of '{self._name}' ended with status {self._process.wait()}.")
        return json.loads(answer)

    def call(self, method: str, *args: Any) -> Any:
        return self.ask("call", method, *args)[1]

    def seconds(self, method: str, *args: Any) -> float:
        return self.ask("call", method, *args)[0]


@dataclass
class Bench:
    """Without `peers_python`, only our side is measured.

    Attributes:
        variants: Options of `ToolSelector` that the scale section tries beside the defaults.
    """

    data: Path
    scratch: Path
    sizes: Sizes
    threads: int
    peers_python: Path | None = None
    variants: Sequence[Mapping[str, Any]] = ()
    _primed: set[str] = field(default_factory=set)

    def available(self, *systems: str) -> list[str]:
        return [name for name in systems if self.peers_python or name in _OUR_SYSTEMS]

    def requests(self, name: str) -> list[str]:
        """A seeded sample of a set's distinct requests, whatever their length."""
        texts = list(dict.fromkeys(row["query"].strip() for row in read_rows(self.data / name, "queries")))
        random.Random(0).shuffle(texts)
        return texts[: self.sizes.requests]

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @contextlib.contextmanager
    def start(self, system: str) -> Iterator[Worker]:
        """A new process, with the system imported and its model loaded."""
        with self._process(system) as worker:
            worker.ask("create", *(_OUR_SYSTEMS | _PEER_SYSTEMS)[system])
            self._primed.add(system)
            yield worker

    def prime(self, system: str) -> None:
        """Get downloads and bytecode out of the way. Later processes of this system run offline."""
        if system not in self._primed:
            with self.start(system):
                pass

    def run(self, function: str, *args: Any, beside: str = OURS) -> Any:
        """Call `module:function` in a new process, in the environment of the system `beside`."""
        with self._process(beside) as worker:
            return worker.ask("run", function, *args)

    @contextlib.contextmanager
    def _process(self, system: str) -> Iterator[Worker]:
        env = {**os.environ, **dict.fromkeys(_THREAD_SETTINGS, str(self.threads))}
        env["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        if system in self._primed:
            env["HF_HUB_OFFLINE"] = "1"
        python = sys.executable if system in _OUR_SYSTEMS else self.peers_python
        command, pipe = [python, "-m", "benchmarks.speed.worker"], subprocess.PIPE
        with subprocess.Popen(command, cwd=ROOT, env=env, stdin=pipe, stdout=pipe, text=True) as process:
            try:
                yield Worker(process, system)
            finally:
                process.kill()  # It has nothing left to save, and torch takes a second to shut down.
