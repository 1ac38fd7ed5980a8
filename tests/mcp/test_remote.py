"""Remote servers: SSE, the size of a reply, and OAuth."""

import logging
import os
import webbrowser
from contextlib import ExitStack

import httpx2
import pytest
import typer
from typer.testing import CliRunner

from tests.platforms import posix_only
from tests.waiting import eventually
from toolpickr_integrations.cli import app
from toolpickr_integrations.errors import ToolCallError
from toolpickr_integrations.mcp import UpstreamManager, install
from toolpickr_integrations.mcp.upstream import transport
from toolpickr_integrations.mcp.upstream.oauth import token_folder

from .remote_server import remote_server
from .test_installer import home, write  # noqa: F401
from .test_upstream import config, run


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses that the browser was given. Its user agrees to everything."""
    addresses = []
    monkeypatch.setattr(
        webbrowser, "open", lambda url: addresses.append(url) or httpx2.get(url, follow_redirects=True)
    )
    return addresses


def login(path, *options):
    return CliRunner().invoke(app, ["login", str(path), "a", *options])


@pytest.mark.parametrize("kind", [{"type": "sse"}, {}], ids=["named", "found"])
def test_an_sse_server(kind):
    with remote_server(sse=True) as server, UpstreamManager(config(a={"url": server.url, **kind})) as manager:
        assert len(run(manager, "a__repeat", times=2**20)) >= 2**20  # Over the SDK's own limit.
        server.post_status = 500
        with pytest.raises(ToolCallError, match="connection was lost"):
            run(manager, "a__repeat", times=1)
    assert not token_folder().exists()


def test_a_stream_that_breaks_off_is_not_told_as_junk(caplog):
    with ExitStack() as stack:
        with remote_server(sse=True) as server:
            manager = stack.enter_context(UpstreamManager(config(a={"url": server.url, "type": "sse"})))
        with pytest.raises(ToolCallError):
            run(manager, "a__repeat", times=1)
        eventually(lambda: "'a' is not available" in caplog.text)  # The call may fail before that is logged.
    assert "not MCP" not in caplog.text


def test_a_wrong_address_gives_its_first_status():
    with remote_server() as server, UpstreamManager(config(a={"url": f"{server.url}x"})) as manager:
        assert manager.not_ready() == {"a": "it answered with HTTP status 404"}


def test_a_json_reply_is_limited_after_unzipping(monkeypatch):
    monkeypatch.setattr(transport, "MAX_MESSAGE", 10_000)
    with remote_server() as server, UpstreamManager(config(a={"url": server.url})) as manager:
        with pytest.raises(ToolCallError, match="reply of more than 10,000 bytes"):
            run(manager, "a__repeat", times=10_000)
        assert "xx" in run(manager, "a__repeat", times=2)
        assert server.calls == 2


@pytest.mark.parametrize("sse", [False, True], ids=["http", "sse"])
@posix_only
def test_signing_in_renewing_and_signing_out(tmp_path, caplog, opened, sse):
    caplog.set_level(logging.DEBUG)
    with remote_server(locked=True, sse=sse) as server:
        path = write(tmp_path / "mcp.json", config(a={"url": server.url}))
        with UpstreamManager(path) as manager:
            assert "toolpickr login CONFIG a" in manager.not_ready()["a"]
            assert opened == []
            output = login(path).output
            assert "Signed in" in output
            manager.refresh()
            server.access = None  # It expires.
            assert "xx" in run(manager, "a__repeat", times=2)
            assert (server.issued, server.calls) == (2, 1)
            with pytest.raises(ToolCallError, match=r"\*\*\* may not"):
                run(manager, "a__blab")
            server.access = server.refresh = None  # Both are revoked.
            with pytest.raises(ToolCallError, match="toolpickr login"):
                run(manager, "a__repeat", times=2)
            assert len(opened) == 1
            login(path)
            manager.refresh()
            assert "xx" in run(manager, "a__repeat", times=2)
        stored = [token_folder(), *token_folder().iterdir()]
        assert os.name == "nt" or not any(each.stat().st_mode & 0o077 for each in stored)
        assert "Signed out" in login(path, "--undo").output
        assert server.refresh is None
        assert b"made-up-" not in (token_folder() / "oauth.sqlite3").read_bytes()
    ours = [
        record for record in caplog.records if not record.name.startswith(("mcp.server", "sse_starlette"))
    ]
    text = output + "".join(record.getMessage() for record in ours)
    assert "made-up-access" not in text
    assert "made-up-refresh" not in text


def test_a_registered_client_without_a_browser(tmp_path, monkeypatch, opened):
    with remote_server(locked=True, registers=False) as server:
        path = write(tmp_path / "mcp.json", config(a={"url": server.url}))
        assert '"clientId"' in login(path).output
        monkeypatch.setenv("SECRET", "made-up-secret")
        oauth = {
            "clientId": "by-hand",
            "clientSecret": "${env:SECRET}",
            "callbackPort": 49153,
            "scopes": ["read"],
        }
        write(path, config(a={"url": server.url, "oauth": oauth}))
        assert install("cursor", config=path, dry_run=True).moved == ()
        assert login(path, "--no-browser").exit_code == 1  # Nobody is there to paste.
        printed = []
        with monkeypatch.context() as patch:
            patch.setattr(typer, "echo", printed.append)
            patch.setattr(
                typer, "prompt", lambda _: httpx2.get(printed[0].split("\n")[2]).headers["Location"]
            )
            assert login(path, "--no-browser").exit_code == 0
        assert (server.asked["scope"], server.asked["redirect_uri"]) == (
            "read",
            "http://localhost:49153/callback",
        )
        server.access = None
        with UpstreamManager(install("cursor", config=path).proxy_config) as manager:
            assert "xx" in run(manager, "a__repeat", times=2)
        assert opened == []
        assert b"made-up-secret" not in (token_folder() / "oauth.sqlite3").read_bytes()


def test_tokens_go_to_their_own_address_alone_and_a_header_wins(tmp_path):
    with remote_server(locked=True) as server:
        login(write(tmp_path / "mcp.json", config(a={"url": server.url})))
        keyed = {"url": server.url, "headers": {"authorization": "Bearer wrong"}}
        servers = config(a={"url": server.url}, other={"url": f"{server.url}?b"}, keyed=keyed)
        with UpstreamManager(servers) as manager:
            reasons = manager.not_ready()
        assert (reasons.keys(), reasons["keyed"]) == ({"other", "keyed"}, "it answered with HTTP status 401")


def test_damaged_tokens_cost_only_the_servers_that_need_them(tmp_path, caplog):
    write(token_folder() / "oauth.sqlite3", "not a database")
    with remote_server() as server:
        path = write(tmp_path / "mcp.json", config(a={"url": server.url}))
        with UpstreamManager(path) as manager:
            assert manager.not_ready() == {}
        assert f"{token_folder()}: the tokens cannot be used" in caplog.text
        assert "Delete it and sign in again" in login(path).output


def test_login_needs_a_remote_server(tmp_path):
    path = write(tmp_path / "mcp.json", config(a={"command": "a"}, b={"url": "http://127.0.0.1/"}))
    assert "no remote server 'a'. It has: b." in login(path).output
