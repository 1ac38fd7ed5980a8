"""Signing in to a remote server, and the tokens that this leaves. The SDK does the OAuth.

Only `login` involves a person. A connection uses and renews stored tokens, and never prompts: a proxy's
standard streams belong to its client, and nobody may be there to answer.
"""

import logging
import secrets
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import platformdirs
from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from ..._support.text import shorten
from ...errors import ConfigurationError
from ..config.servers import OAuth, ServerConfig
from ..config.settings import ConfigSource, read_config
from .redaction import Secrets

logger = logging.getLogger(__name__)

# A pasted address is never opened, so any port will do. This one is in the range that no service is given.
_PASTED_REDIRECT = "http://127.0.0.1:49152/{issuer_hash}/callback"


def token_folder() -> Path:
    """Its name has the version of the format. Each value in it also has the SDK's own."""
    return platformdirs.user_config_path("toolpickr", appauthor=False) / "oauth-v1"


def has_credentials(server: ServerConfig) -> bool:
    """Whether the entry fills the Authorization header itself, which leaves no room for a token."""
    return "authorization" in map(str.lower, server.headers) or "@" in urlsplit(server.url or "").netloc


async def stored_auth(server: ServerConfig) -> UserAuth | None:
    """What sends the server its tokens, if the user has signed in to it."""
    if has_credentials(server) or not token_folder().exists():
        return None
    try:
        tokens = await _auth(server).get_tokens()
    except (OAuthError, OSError) as error:  # Most servers need no token, and must not fail for it.
        logger.warning("%s", _unreadable(error))
        return None
    return _auth(server, tokens.client.issuer if tokens.client else None) if tokens else None


async def login(config: ConfigSource, name: str, *, ask: Callable[[str], str] | None = None) -> None:
    """Sign in to a server in this machine's browser, and store the tokens.

    Args:
        ask: Takes the browser's place. It is given the address to open, and returns the one that this led to.
    """
    server = _remote_server(config, name)
    if has_credentials(server):
        raise ConfigurationError(
            f"MCP server {name!r} has credentials in its entry. Remove them to use OAuth."
        )
    try:
        issuer = (
            (await _auth(server).discover()).authorization_server.issuer if server.oauth.client_id else None
        )
        auth = _auth(server, issuer)
        if ask is None:
            return await authorize_in_browser(auth)
        session = secrets.token_hex(16)
        redirect = (await auth.get_settings()).redirect_uri or _PASTED_REDIRECT
        request = await auth.start_authorization(session_id=session, redirect_uri=redirect)
        await auth.finish_authorization(ask(request.url).strip(), session_id=session)
    except PreRegistrationRequiredError:
        raise ConfigurationError(
            f"MCP server {name!r} takes only clients that are registered by hand. Register one, and add "
            '"oauth": {"clientId": ..., "redirectUri": ...} to its entry.'
        ) from None
    except (OAuthError, ValueError) as error:
        raise _failure(f"Signing in to MCP server {name!r}", server, error) from None


async def logout(config: ConfigSource, name: str) -> bool:
    """Delete a server's tokens, and ask it to revoke them. Returns whether there were any."""
    server = _remote_server(config, name)
    try:
        if auth := await stored_auth(ServerConfig(url=server.url, oauth=server.oauth)):
            await auth.delete_tokens()
    except (OAuthError, ValueError) as error:
        raise _failure(f"Signing out of MCP server {name!r}", server, error) from None
    return auth is not None


def is_signed_in(url: str) -> bool:
    with anyio.from_thread.start_blocking_portal() as portal:  # The caller's thread may have a loop already.
        return portal.call(stored_auth, ServerConfig(url=url)) is not None


def _auth(server: ServerConfig, issuer: str | None = None) -> UserAuth:
    url, given = server.url or "", server.oauth
    client = None
    if issuer and given.client_id:
        client = RegisteredClient(issuer=issuer, client_id=given.client_id, client_secret=given.client_secret)
    redirect = _redirect(given)
    settings = ServerSettings(
        client=client, scopes=given.scopes, redirect_uri=redirect, allow_fixed_redirect_uri=bool(redirect)
    )
    folder = token_folder()
    if folder.exists() and folder.stat().st_mode & 0o077:  # As after a restore. The SDK sets it only once.
        folder.chmod(0o700)
    app = OAuthApp(
        "toolpickr", store=FileOAuthStore(folder, encryption_key=None), server_settings={url: settings}
    )
    return app.auth(url, user_id="local")


def _redirect(given: OAuth) -> str | None:
    """The address that a client was registered with. The form for a port is Claude Code's."""
    return given.redirect_uri or (
        f"http://localhost:{given.callback_port}/callback" if given.callback_port else None
    )


def _remote_server(config: ConfigSource, name: str) -> ServerConfig:
    servers = read_config(config).servers
    if (server := servers.get(name)) and server.problem:
        raise ConfigurationError(f"MCP server {name!r} cannot be used: {server.problem}.")
    if not server or not server.url:
        remote = ", ".join(key for key, each in servers.items() if each.url) or "none"
        raise ConfigurationError(f"The config has no remote server {name!r}. It has: {shorten(remote, 300)}.")
    return server


def _unreadable(error: Exception) -> str:
    return f"{token_folder()}: the tokens cannot be used ({error}). Delete it and sign in again."


def _failure(what: str, server: ServerConfig, error: Exception) -> ConfigurationError:
    if isinstance(error, OAuthError) and error.reason == "store_failed":
        return ConfigurationError(_unreadable(error))
    reason = shorten(Secrets([server]).hide(str(error)), 500).rstrip(".")
    return ConfigurationError(f"{what} failed: {reason}.")
