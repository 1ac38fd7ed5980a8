"""One server's entry in a config file."""

import io
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from ..._support.files.storage import read_text
from ..._support.text import nearest_name, shorten, summarise
from ...errors import ConfigurationError, FileFormatError
from .json_files import listed
from .layouts import ENTRY_SPELLINGS, OAUTH_SPELLINGS, respell
from .variables import Variables

_TRANSPORTS = {"stdio": "command", "local": "command", "http": "url", "streamablehttp": "url", "sse": "url"}
# Ways to switch off tools that are not in `ENTRY_SPELLINGS`, and our options in the wrong place.
_ALLOW_LIST = re.compile("(enabled|include|allowed|)tools|allow")
_DENIAL = re.compile("(disabled|exclude|blocked)tools|deny|readonly")
_FLAG = TypeAdapter(bool)
_PROXY_COMMAND = re.compile(r"\btoolpickr(?:[-_]integrations|\.exe)?(?:@\S+)?[\"']?\s+serve\b", re.IGNORECASE)


class OAuth(BaseModel):
    """An entry's `oauth`, which only a server without dynamic registration needs."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    client_id: str | None = Field(None, alias="clientId")
    client_secret: str | None = Field(None, alias="clientSecret", repr=False)
    scopes: tuple[str, ...] | None = None
    redirect_uri: str | None = Field(None, alias="redirectUri")
    callback_port: int | None = Field(None, alias="callbackPort", ge=1, le=65535)

    @field_validator("scopes", mode="before")
    @classmethod
    def _words(cls, scopes: object) -> object:
        return scopes.split() if isinstance(scopes, str) else scopes


@dataclass(frozen=True)
class ServerConfig:
    """How to reach a server: by `command` or by `url`. Any value may hold a secret, so the repr shows none.

    Attributes:
        problem: Why the server cannot be started, with the fix. It holds no secret, and the rest is empty.
        sse: Whether the entry names the older HTTP transport.
        include_tools: The only tools that the entry allows, or None for all.
        exclude_tools: The tools that it switches off.
    """

    command: str | None = field(default=None, repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    problem: str | None = None
    sse: bool = False
    oauth: OAuth = field(default_factory=OAuth, repr=False)
    include_tools: tuple[str, ...] | None = None
    exclude_tools: tuple[str, ...] = ()

    def offers(self, name: str) -> bool:
        """Whether the entry's own lists leave a tool switched on."""
        only = self.include_tools
        return not {name, "*"} & set(self.exclude_tools) and (only is None or bool({name, "*"} & set(only)))


class Entry(BaseModel):
    """An entry as written. Clients have many more keys, which mean nothing here."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    type: str | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str | None] = {}  # In VS Code, null unsets a variable.
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    enabled: bool = True
    oauth: OAuth = OAuth()
    include_tools: tuple[str, ...] | None = Field(None, alias="includeTools")
    exclude_tools: tuple[str, ...] = Field((), alias="excludeTools")
    # Codex fills in no `${...}`. It has these, which name environment variables.
    env_vars: list[str] = []
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""

    @field_validator("include_tools", "exclude_tools", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("args", "env", "headers", mode="before")
    @classmethod
    def _no_fractions(cls, values: object) -> object:
        given = values.values() if isinstance(values, Mapping) else values if isinstance(values, list) else ()
        if any(isinstance(value, float) for value in given):
            raise ValueError("put numbers such as 3.10 in quotes, or their digits may change")
        return values

    @field_validator("env", mode="before")
    @classmethod
    def _flags_as_text(cls, env: object) -> object:
        if not isinstance(env, Mapping):
            return env
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in env.items()}


_KEYS = [field.alias or name for name, field in Entry.model_fields.items()]
_SPELLINGS = {key.lower(): key for key in (*_KEYS, "transport", "httpUrl", "http_headers")}


def parse_entry(written: object) -> Entry:
    """The checked entry. Raises `ConfigurationError` with the reason if the proxy cannot run it."""
    if not isinstance(written, Mapping):
        raise ConfigurationError('its entry is not an object. Write {"command": ...} or {"url": ...}')
    written = _in_our_spelling(written)
    for key, value in written.items():
        if key not in _KEYS and not str(key).startswith("_"):  # JSON's comments.
            _check_ignorable(str(key)[:40], value)
    given = {key: str(value) if isinstance(value, Path) else value for key, value in written.items()}
    try:
        entry = Entry.model_validate(given)
    except ValidationError as error:
        raise ConfigurationError(f"its entry is not valid ({summarise(error)})") from None
    if entry.type is None:
        if bool(entry.command) == bool(entry.url):
            raise ConfigurationError('its entry needs exactly one of "command" and "url"')
        return entry
    if (needed := _TRANSPORTS.get(re.sub("[-_ ]", "", entry.type.lower()))) is None:
        raise ConfigurationError(
            f"its transport {shorten(repr(entry.type), 30)} is not supported. Use stdio, http or sse"
        )
    if not getattr(entry, needed):
        raise ConfigurationError(f'its entry needs a "{needed}"')
    return entry.model_copy(update={"url" if needed == "command" else "command": ""})


def _in_our_spelling(written: Mapping[str, Any]) -> dict[str, Any]:
    written, tools = dict(written), written.get("tools")
    if isinstance(tools, Mapping) and all(isinstance(each, Mapping) for each in tools.values()):
        del written["tools"]  # Codex's settings for single tools.
        if off := [name for name, settings in tools.items() if is_disabled(settings)]:
            written["disabled_tools"] = [*listed(written, "disabled_tools"), *off]
    if written.get("httpUrl"):  # Gemini CLI prefers it.
        written.pop("url", None)
    written = respell(written, ENTRY_SPELLINGS)
    oauth = written.pop("oauth", None)  # Some clients have a flag or a word here, which sets nothing.
    written["oauth"] = respell(oauth, OAUTH_SPELLINGS) if isinstance(oauth, Mapping) else {}
    if "scopes" in written:  # Codex has them outside.
        written["oauth"].setdefault("scopes", written.pop("scopes"))
    return written


def _check_ignorable(key: str, value: object) -> None:
    """Refuse an unknown key that is a restriction or a misspelling: ignoring it could widen access."""
    plain = re.sub("[-_ ]", "", key.lower())
    if (_DENIAL.fullmatch(plain) and value) or (_ALLOW_LIST.fullmatch(plain) and value not in ("*", ["*"])):
        raise ConfigurationError(
            f"its entry has {key!r}, which the proxy does not follow there. "
            'Replace it with the option "allow", "deny" or "read_only" under "toolpickr"'
        )
    if close := nearest_name(key, _SPELLINGS):
        raise ConfigurationError(f'its entry has the unknown key {key!r}. Write "{_SPELLINGS[close]}"')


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
        limited = ServerConfig(include_tools=entry.include_tools, exclude_tools=entry.exclude_tools)
        if entry.url:
            return _remote(limited, entry, expand)
        own: dict[str, str | None] = {name: os.environ.get(name) for name in entry.env_vars}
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
        return replace(
            limited,
            command=str(Path(command).expanduser()) if command.startswith("~/") else command,
            args=tuple(expand(argument, own_only) for argument in entry.args),
            env=env,
            cwd=None if cwd is None else str(cwd),
        )
    except (ConfigurationError, RuntimeError) as error:  # The latter is from an unknown ~user.
        return ServerConfig(problem=str(error).rstrip("."))
    except FileFormatError as error:
        return ServerConfig(problem=f"its envFile cannot be used. {error}".rstrip("."))


def _remote(server: ServerConfig, entry: Entry, expand: Callable[[str], str]) -> ServerConfig:
    url = expand(entry.url).strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ConfigurationError('its "url" is not an http:// or https:// address')
    headers = {name: expand(text).strip() for name, text in entry.headers.items()}
    for name, variable in entry.env_http_headers.items():
        if text := os.environ.get(variable, "").strip():  # Codex too leaves the header out otherwise.
            headers[name] = text
    if entry.bearer_token_env_var:
        if not (token := os.environ.get(entry.bearer_token_env_var, "").strip()):
            # Not by name: people put the token itself there.
            raise ConfigurationError(
                "the environment variable that bearer_token_env_var names is not set. Set it"
            )
        headers["Authorization"] = f"Bearer {token}"
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):  # The HTTP client's own error would quote the value.
            raise ConfigurationError(f"its header {shorten(repr(name), 40)} is not one line of ASCII text")
    oauth = entry.oauth.model_copy(
        update={key: expand(text) for key, text in entry.oauth if isinstance(text, str)}
    )
    return replace(server, url=url, headers=headers, oauth=oauth, sse=(entry.type or "").lower() == "sse")
