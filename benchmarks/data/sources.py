"""Files of GitHub repositories and of wheels, at pinned commits and versions."""

import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path


class SourceError(Exception):
    """A source could not be had."""


@dataclass(frozen=True)
class Commit:
    """The files of one commit. They are read from git's objects, so a clone's work tree does not matter."""

    folder: Path
    id: str

    def text(self, path: str) -> str:
        return _git(self.folder, "cat-file", "blob", f"{self.id}:{path}")

    def paths(self, under: str, ending: str) -> list[str]:
        listed = _git(self.folder, "ls-tree", "-r", "-z", "--name-only", self.id, under).split("\0")
        return sorted(path for path in listed if path.endswith(ending))


@dataclass(frozen=True)
class Sources:
    """
    Attributes:
        downloads: The folder in which downloads are kept.
        clones: A folder of clones or mirrors, which are then used in place of GitHub.
    """

    downloads: Path
    clones: Path | None = None

    def commit(self, repository: str, commit: str) -> Commit:
        owner, name = repository.split("/")
        if self.clones:
            places = (f"{owner}+{name}/repo", f"{owner}+{name}", repository, name, f"{name}.git")
            for folder in (self.clones / place for place in places):
                if _has(folder, commit):
                    return Commit(folder, commit)
            raise SourceError(
                f"No clone in {self.clones} has commit {commit} of {repository}. "
                f"Clone https://github.com/{repository} into {self.clones / name}."
            )
        folder = self.downloads / f"{owner}+{name}"
        if not _has(folder, commit):
            folder.mkdir(parents=True, exist_ok=True)
            _git(folder, "init", "--quiet", "--bare")
            _git(folder, "fetch", "--quiet", "--depth=1", f"https://github.com/{repository}", commit)
        return Commit(folder, commit)

    def wheel(self, package: str, version: str) -> zipfile.ZipFile:
        path = self.downloads / f"{package}-{version}.whl"
        if not path.exists():
            self.downloads.mkdir(parents=True, exist_ok=True)
            # A source distribution would have its build script run.
            options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
            with tempfile.TemporaryDirectory(dir=self.downloads) as folder:
                _run(sys.executable, "-m", "pip", "download", *options, "-d", folder, f"{package}=={version}")
                next(Path(folder).glob("*.whl")).replace(path)
        return zipfile.ZipFile(path)


def _has(folder: Path, commit: str) -> bool:
    try:
        _git(folder, "cat-file", "-e", f"{commit}^{{commit}}")
    except SourceError:
        return False
    return True


def _git(folder: Path, *arguments: str) -> str:
    return _run("git", "-C", str(folder), *arguments)


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True)
    except FileNotFoundError as error:
        raise SourceError(f"{command[0]} is needed, and is not installed.") from error
    if done.returncode:
        raise SourceError(f"`{' '.join(command)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()
