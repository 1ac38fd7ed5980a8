"""One server's entry in a config file."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from ..._support.files.storage import read_text
from ..._support.text import nearest_name, shorten, summarise
from ...errors import ConfigurationError, FileFormatError
from .variables import Variables

_TRANSPORTS = {"stdio": "command", "local": "command", "http": "url", "streamablehttp": "url"}
# Other programs' ways to switch off some of a server's tools, and our options in the wrong place.
_ALLOW_LIST = re.compile("(enabled|include|allowed|)tools|allow")
_DENIAL = re.compile("(disabled|exclude|blocked)tools|deny|readonly")
_FLAG = TypeAdapter(bool)
_PROXY_COMMAND = re.compile(r"\btoolpickr(?:[-_]integrations|\.exe)?(?:@\S+)?[\"']?\s+serve\b", re.IGNORECASE)


@dataclass(frozen=True)
class ServerConfig:
    """How to reach a server: by `command` or by `url`. Any value may hold a secret, so the repr shows none.

    Attributes:
        problem: Why the server cannot be started, with the fix. It holds no secret, and the rest is empty.
    """

    command: str | None = field(default=None, repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    problem: str | None = None


class Entry(BaseModel):
    """An entry as written. Clients have many more keys, which mean nothing here."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    type: str | None = Field(None, validation_alias=AliasChoices("type", "transport"))
    command: str = ""
    args: list[str] = []
    env: dict[str, str | None] = {}  # In VS Code, null unsets a variable.
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    enabled: bool = True

    @field_validator("args", "env", "headers", mode="before")
    @classmethod
    def _no_fractions(cls, values: object) -> object:
        listed = (
            values.values() if isinstance(values, Mapping) else values if isinstance(values, list) else ()
        )
        if any(isinstance(value, float) for value in listed):
            raise ValueError("put numbers such as 3.10 in quotes, or their digits may change")
        return values

    @field_validator("env", mode="before")
    @classmethod
    def _flags_as_text(cls, env: object) -> object:
        if not isinstance(env, Mapping):
            return env
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in env.items()}


_KEYS = ["transport", *(field.alias or name for name, field in Entry.model_fields.items())]


def parse_entry(written: object) -> Entry:
    """The checked entry. Raises `ConfigurationError` with the reason if the proxy cannot run it."""
    if not isinstance(written, Mapping):
        raise ConfigurationError('its entry is not an object. Write {"command": ...} or {"url": ...}')
    for key, value in written.items():
        if key not in _KEYS and value is not None and not str(key).startswith("_"):  # JSON's comments.
            _check_ignorable(str(key)[:40], value)
    given = {key: str(value) if isinstance(value, Path) else value for key, value in written.items()}
    try:
        entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise ConfigurationError(f"its entry is not valid ({summarise(error)})") from None
    if entry.type is None:
        if bool(entry.command) == bool(entry.url):
            raise ConfigurationError('its entry needs exactly one of "command" and "url"')
        return entry
    if (needed := _TRANSPORTS.get(re.sub("[-_ ]", "", entry.type.lower()))) is None:
        raise ConfigurationError(
            f"its transport {shorten(repr(entry.type), 30)} is not supported. Use stdio or Streamable HTTP"
        )
    if not getattr(entry, needed):
        raise ConfigurationError(f'its entry needs a "{needed}"')
    return entry.model_copy(update={"url" if needed == "command" else "command": ""})


def _check_ignorable(key: str, value: object) -> None:
    """Refuse an unknown key that is a restriction or a misspelling: ignoring it could widen access."""
    plain = re.sub("[-_ ]", "", key.lower())
    if (_DENIAL.fullmatch(plain) and value) or (_ALLOW_LIST.fullmatch(plain) and value not in ("*", ["*"])):
        raise ConfigurationError(
            f"its entry has {key!r}, which the proxy does not follow there. "
            'Replace it with the option "allow", "deny" or "read_only" under "toolpickr"'
        )
    if close := nearest_name(key, _KEYS):
        raise ConfigurationError(f'its entry has the unknown key {key!r}. Write "{close}"')


def is_disabled(written: Any) -> bool:
    for key, off in (("disabled", True), ("enabled", False)) if isinstance(written, Mapping) else ():
        with suppress(ValidationError):  # `parse_entry` reports a value that is no flag.
            if _FLAG.validate_python(written.get(key)) is off:
                return True
    return False


def is_proxy(command: str | None, args: tuple[str, ...] | list[str]) -> bool:
    """Whether this runs `toolpickr serve`, directly or through Python, uvx or a shell."""
    return bool(_PROXY_COMMAND.search(" ".join([command or "", *args])))


def resolve_entry(
    written: object,
    *,
    variables: Variables | None,
    inherited: Mapping[str, str],
    project: Path | None,
    folder: Path,
) -> ServerConfig:
    """The entry with its variables and paths filled in, or with the reason why that cannot be done."""

    def expand(text: str, own: Mapping[str, str] | tuple[()] = ()) -> str:
        return variables.expand(text, own) if variables else text

    try:
        entry = parse_entry(written)
        if entry.url:
            return _remote(expand(entry.url), {name: expand(text) for name, text in entry.headers.items()})
        own: dict[str, str | None] = {}
        if entry.env_file:
            text = read_text((project or folder) / Path(expand(entry.env_file)).expanduser())
            own |= dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
        own |= {name: text and expand(text) for name, text in entry.env.items()}
        env = {name: text for name, text in {**inherited, **own}.items() if text is not None}
        # As in mcp-remote's `--header Authorization:${TOKEN}`, which keeps the secret off the command line.
        known = variables.environment if variables else {}
        own_only = {name: text for name, text in env.items() if name not in known}
        cwd = (project or Path()) / Path(expand(entry.cwd)).expanduser() if entry.cwd else project
        command = expand(entry.command).strip()
        return ServerConfig(
            command=str(Path(command).expanduser()) if command.startswith("~/") else command,
            args=tuple(expand(argument, own_only) for argument in entry.args),
            env=env,
            cwd=None if cwd is None else str(cwd),
        )
    except (ConfigurationError, RuntimeError) as error:  # The latter is from an unknown ~user.
        return ServerConfig(problem=str(error).rstrip("."))
    except FileFormatError as error:
        return ServerConfig(problem=f"its envFile cannot be used. {error}".rstrip("."))


def _remote(url: str, headers: dict[str, str]) -> ServerConfig:
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ConfigurationError('its "url" is not an http:// or https:// address')
    headers = {name: text.strip() for name, text in headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):  # The HTTP client's own error would quote the value.
            raise ConfigurationError(f"its header {shorten(repr(name), 40)} is not one line of ASCII text")
    return ServerConfig(url=url, headers=headers)
