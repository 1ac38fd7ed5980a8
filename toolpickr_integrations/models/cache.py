"""Vectors and word counts, in SQLite files. Nothing that goes wrong here raises, but a failure to erase."""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import platformdirs

from ..errors import FileFormatError
from .base import Vectors

logger = logging.getLogger(__name__)

FILE_NAME = "vectors-v1.sqlite3"
PRIVATE_FILE_NAME = "requests-v1.sqlite3"
COUNTS_FILE_NAME = "words-v1.sqlite3"
MAX_BYTES = 1_000_000_000  # Past it, the vectors that were stored first are dropped.
MAX_PRIVATE_BYTES = 200_000_000
MAX_COUNT_BYTES = 200_000_000  # 21,000 tools take 12 MB.
BUSY_SECONDS = 5.0  # How long another process's lock is waited for.
# Between unit vectors: a cosine of 0.9998, which leaves room for the noise of GPUs and hosted models.
PROBE_TOLERANCE = 0.02
_KEYS_PER_READ = 900  # Older SQLite allows 999 variables in a statement.
_SCHEMA = """CREATE TABLE IF NOT EXISTS vectors (
    model BLOB NOT NULL, key BLOB NOT NULL, vector BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (model, key))"""
# Only in the file for requests: those that each usage log had when it was last learned from.
_LOGGED = "CREATE TABLE IF NOT EXISTS logged (log BLOB NOT NULL, key BLOB NOT NULL, PRIMARY KEY (key, log))"
_SELECT = """SELECT CAST(key AS BLOB), CAST(vector AS BLOB), CAST(checksum AS INTEGER)
    FROM vectors WHERE model = ?"""
# Our statements are fixed, so a plain SQLITE_ERROR means that the table is not ours any more.
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}

_Clauses = list[tuple[str, list[bytes]]]


class _Garbled(sqlite3.DatabaseError):
    """Damage that SQLite does not report by itself."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


class _File:
    """Values under the hashes of an owner and a key, each with a checksum.

    Each operation has a connection of its own, so threads and forked processes need no care.

    Args:
        noun: What warnings call a value.
    """

    def __init__(self, path: Path, noun: str, *, private: bool = False) -> None:
        self._path = path
        self._noun = noun
        self._private = private
        self._warned = False

    def _write(self, model: str, entries: Iterable[tuple[bytes, bytes]], limit: int) -> bool:
        owner = _digest(model)
        rows = [(owner, key, blob, _checksum(owner, key, blob)) for key, blob in entries]

        def write(db: sqlite3.Connection) -> None:
            db.executemany("REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)
            # A garbled index hides rows without any error, so they would be embedded again at each start.
            # SQLite's own integrity check would find that too, but it reads the whole file.
            keys = {key for _, key, _, _ in rows}
            if keys != {row[0] for row in _select(db, owner, _among(keys))}:
                raise _Garbled("it loses what is written to it")
            _trim(db, limit)

        return self._run(write)

    def _read(self, model: str, clauses: _Clauses) -> dict[bytes, bytes]:
        owner = _digest(model)
        found = {}

        def read(db: sqlite3.Connection) -> None:
            damaged = []
            for key, blob, checksum in _select(db, owner, clauses):
                if key and blob and checksum == _checksum(owner, key, blob):
                    found[key] = blob
                else:
                    damaged.append((owner, key))
            if damaged:
                self._warn(f"holds damaged {self._noun}s, which will be computed again")
                db.executemany("DELETE FROM vectors WHERE model = ? AND key = ?", damaged)

        self._run(read)
        return found

    def _run(self, operation: Callable[[sqlite3.Connection], object]) -> bool:
        """Run one transaction. A damaged file is replaced by an empty one."""
        for _attempt in range(2):
            try:
                self._create()
                # The default journal is kept, since WAL needs a writable folder even to read.
                with closing(sqlite3.connect(self._path, timeout=BUSY_SECONDS)) as db, db:
                    db.execute("PRAGMA synchronous = OFF")  # What a power cut tears, the checksums catch.
                    db.execute("PRAGMA secure_delete = ON")
                    db.execute(_SCHEMA)
                    if self._private:
                        db.execute(_LOGGED)
                    operation(db)
                return True
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                if not _is_damage(error):
                    self._warn(
                        f"cannot be written ({error}), so new {self._noun}s are computed again at each "
                        "start. Pass a writable cache_dir, or cache_dir=None"
                    )
                    break
                self._warn(f"is damaged ({error}) and will be rebuilt")
                with suppress(OSError):
                    self._path.unlink()
        return False

    def _create(self) -> None:
        folder = self._path.parent
        folder.mkdir(parents=True, exist_ok=True)
        if folder == Path(platformdirs.user_cache_dir("toolpickr")):  # Nobody else has a use for this one.
            with suppress(OSError):
                folder.chmod(0o700)
        if self._private and not self._path.exists():
            self._path.touch(0o600)
            with suppress(OSError):  # Earlier releases kept requests there.
                (folder / FILE_NAME).touch(0o600)
                (folder / FILE_NAME).chmod(0o600)

    def _warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("The %s cache %s %s.", self._noun, self._path, problem)


class VectorCache(_File):
    """Maps a model and a text to a vector, and stores only hashes of the two.

    Args:
        private: Use the file for users' requests. With it, the whole cache becomes its owner's alone. One
            with only tools stays readable, so that an image can be built by one user and run by another.
    """

    def __init__(self, folder: Path, *, private: bool = False) -> None:
        super().__init__(folder / (PRIVATE_FILE_NAME if private else FILE_NAME), "vector", private=private)

    def load(self, model: str, texts: Sequence[str]) -> dict[str, Vectors]:
        """The vectors that are stored for any of the texts."""
        by_key = {_digest(text): text for text in texts}
        found = self._read(model, _among(by_key))
        return {text: _to_vector(found[key]) for key, text in by_key.items() if key in found}

    def save(self, model: str, texts: Iterable[str], vectors: Iterable[Vectors]) -> bool:
        """Store the vectors, and return whether that worked."""
        entries = zip(map(_digest, texts), map(_to_bytes, vectors), strict=True)
        return self._write(model, entries, MAX_PRIVATE_BYTES if self._private else MAX_BYTES)

    def discard(self, texts: Iterable[str]) -> None:
        """Erase every model's vectors of these texts. Raises FileFormatError if any may be left."""
        clauses = _among(map(_digest, texts))

        def erase(db: sqlite3.Connection) -> None:
            _erase(db, "vectors", clauses)
            if self._private:
                _erase(db, "logged", clauses)

        if os.path.exists(self._path) and not self._run(erase):
            raise FileFormatError(f"{self._path}: a request's vector cannot be erased. Delete the file.")

    def follow(self, log: str, texts: Iterable[str]) -> None:
        """Note that a log now has these texts, and erase the vectors of those that have left it."""
        owner, keys = _digest(log), set(map(_digest, texts))

        def update(db: sqlite3.Connection) -> None:
            known = {key for (key,) in db.execute("SELECT key FROM logged WHERE log = ?", [owner])}
            _erase(db, "vectors", _among(known - keys))
            for key in known - keys:
                db.execute("DELETE FROM logged WHERE key = ? AND log = ?", [key, owner])
            for key in keys - known:
                db.execute("REPLACE INTO logged VALUES (?, ?)", [owner, key])

        if keys or os.path.exists(self._path):
            self._run(update)

    def identify(self, name: str, probe: Vectors) -> str:
        """The key for a model's vectors. Models that share a name are told apart by their `probe`."""
        probes_key = f"probes of {name}"
        for known in map(_to_vector, self._read(probes_key, [("ORDER BY rowid", [])]).values()):
            if known.shape == probe.shape and np.linalg.norm(known - probe) <= PROBE_TOLERANCE:
                return _identity(name, known)
        self.save(probes_key, [_identity(name, probe)], [probe])
        return _identity(name, probe)


class CountCache(_File):
    """Maps the digest of a catalog to its packed word counts."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / COUNTS_FILE_NAME, "word count")

    def load(self, catalog: str) -> bytes | None:
        return next(iter(self._read("", _among([_digest(catalog)])).values()), None)

    def save(self, catalog: str, counts: bytes) -> None:
        if len(counts) < 0.9 * MAX_COUNT_BYTES:  # Else it would push out all others, and then itself.
            self._write("", [(_digest(catalog), counts)], MAX_COUNT_BYTES)


def _erase(db: sqlite3.Connection, table: str, clauses: _Clauses) -> None:
    for clause, keys in clauses:
        # Looking first spares a read-only file that has none of them.
        if db.execute(f"SELECT 1 FROM {table} WHERE 1 {clause}", keys).fetchone():
            db.execute(f"DELETE FROM {table} WHERE 1 {clause}", keys)


def _trim(db: sqlite3.Connection, limit: int) -> None:
    """Drop the oldest rows, a tenth at a time, until the rest fit. SQLite uses their pages again."""

    def number(query: str) -> int:
        return int(db.execute(query).fetchone()[0])

    while (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number(
        "PRAGMA page_size"
    ) > limit:
        oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM vectors)"
        if not db.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})").rowcount:
            return


def _among(keys: Iterable[bytes]) -> _Clauses:
    ordered = sorted(keys)
    batches = (ordered[start : start + _KEYS_PER_READ] for start in range(0, len(ordered), _KEYS_PER_READ))
    return [(f"AND key IN ({','.join('?' * len(batch))})", batch) for batch in batches]


def _select(db: sqlite3.Connection, owner: bytes, clauses: _Clauses) -> Iterator[tuple[bytes, bytes, int]]:
    for clause, values in clauses:
        yield from db.execute(f"{_SELECT} {clause}", [owner, *values])


def _is_damage(error: Exception) -> bool:
    # sqlite3 fails to decode its own message when that quotes a garbled schema.
    return isinstance(error, UnicodeDecodeError) or (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _DAMAGE


def _identity(name: str, probe: Vectors) -> str:
    return f"{name} {hashlib.sha256(_to_bytes(probe)).hexdigest()}"


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _to_bytes(vector: Vectors) -> bytes:
    return vector.astype("<f4", copy=False).tobytes()


def _to_vector(blob: bytes) -> Vectors:
    return np.frombuffer(blob, dtype="<f4")


def _checksum(owner: bytes, key: bytes, blob: bytes) -> int:
    return zlib.crc32(blob, zlib.crc32(owner + key))
