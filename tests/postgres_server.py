"""A real PostgreSQL server with pgvector, on a free port of this machine, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BIN = Path(os.environ.get("TOOLPICKR_POSTGRES_BIN") or Path(__file__).parents[1] / ".postgres" / "bin")
MISSING = "PostgreSQL is not installed: run `make postgres`, or set TOOLPICKR_POSTGRES_BIN."
# PostgreSQL refuses to run as root.
_USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def is_installed():
    return (BIN / "initdb").exists()


def memory_folder():
    """A folder in memory with room for the data, or None. Deleting it from a slow disk takes minutes."""
    return "/dev/shm" if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 4e9 else None


class Server:
    """Runs inside a `with` block, which also deletes its data. `settings` go to postgresql.conf."""

    def __init__(self, standby_of=None, within=None, **settings):
        self._primary = standby_of
        self.folder = Path(tempfile.mkdtemp(prefix="toolpickr-postgres-", dir=within))
        if _USER:
            shutil.chown(self.folder, _USER)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._settings = {"port": self.port, "listen_addresses": "127.0.0.1", **settings}

    def __enter__(self):
        if self._primary:
            self.folder.chmod(0o700)
            self.run("pg_basebackup", "-d", self._primary.url, "-D", self.folder, "-R", "-N", "-c", "fast")
        else:
            self.run("initdb", "-D", self.folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        if (self.folder / "postmaster.pid").exists():
            self.run("pg_ctl", "-D", self.folder, "-m", "immediate", "stop", check=False)
        shutil.rmtree(self.folder)

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        options += " -c unix_socket_directories="
        self.run("pg_ctl", "-D", self.folder, "-l", self.folder / "log", "-w", "-o", options, "start")

    def kill(self):
        """SIGKILL every process of the server. `start` then recovers from the write-ahead log."""
        processes = self._suspended()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)
        (self.folder / "postmaster.pid").unlink()  # A zombie that nobody reaps would count as running.

    @contextmanager
    def frozen(self):
        """SIGSTOP: connections stay open and get no answer."""
        processes = self._suspended()
        try:
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _suspended(self):
        main = psutil.Process(int((self.folder / "postmaster.pid").read_text().split()[0]))
        main.suspend()  # First, so that it starts no more.
        children = main.children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        return [main, *children]

    def run(self, program, *arguments, check=True):
        command = [BIN / program, *arguments]
        done = subprocess.run(command, user=_USER, cwd=self.folder, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
