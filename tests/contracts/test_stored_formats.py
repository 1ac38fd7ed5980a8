"""Files that a release wrote must open in every later one. These fixtures are never rewritten.

The samples of the usage log, the PostgreSQL tables, checkpoints and ids are opened beside their own tests.
"""

import json
import shutil
from pathlib import Path

import platformdirs
import pytest

from tests.models.counting import Counting, assert_vectors
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.mcp import install, read_config
from toolpickr_integrations.mcp.upstream.oauth import stored_auth
from toolpickr_integrations.models.encoder import Encoder

FIXTURES = Path(__file__).parents[1] / "fixtures"
REFUND = Tool(
    name="refund_order",
    namespace="shop",
    description="Refund a customer's order, in € or $.\n\nIt cannot be undone.",
    parameters={
        "type": "object",
        "properties": {"order_id": {"type": "integer", "minimum": 1}, "reason": {"$ref": "#/$defs/Reason"}},
        "required": ["order_id"],
        "additionalProperties": False,
        "$defs": {"Reason": {"enum": ["late", "no", "007", None]}},
    },
    tags=["money back", "退款"],
    examples=["I want my money back"],
    depends_on=["shop.find order"],
    provides=["refund"],
    requires=["session"],
    metadata={"annotations": {"readOnlyHint": False}, "since": "2024-01-01", "cost": 0.5},
)


@pytest.mark.parametrize("suffix", ["json", "jsonl", "yaml"])
def test_a_version_1_catalog(suffix):
    expected = [REFUND, Tool(name="find order", namespace="shop", provides=["session"]), Tool(name="ping")]
    assert list(Catalog.from_file(FIXTURES / f"catalog_v1.{suffix}")) == expected


@pytest.mark.parametrize(
    ("options", "texts"),
    [({}, ["Refund an order.", "退款"]), ({"name": "function", "opaque": True}, ["Refund an order."])],
)
def test_a_version_1_vector_cache(tmp_path, caplog, options, texts):
    shutil.copy(FIXTURES / "vectors-v1.sqlite3", tmp_path)
    embedder = Counting(**options)
    assert_vectors(Encoder(embedder, tmp_path).documents(texts), texts)
    assert (embedder.documents, caplog.text) == ([], "")


async def test_version_1_oauth_tokens(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_config_path", lambda *_, **__: tmp_path)
    (tmp_path / "oauth-v1").mkdir()
    shutil.copy(FIXTURES / "oauth_v1.sqlite3", tmp_path / "oauth-v1/oauth.sqlite3")
    server = read_config({"mcpServers": {"wiki": {"url": "http://127.0.0.1:49200/mcp"}}}).servers["wiki"]
    tokens = await (await stored_auth(server)).get_tokens()
    assert (tokens.access_token, tokens.refresh_token) == ("made-up-access-1", "made-up-refresh-1")
    assert tokens.client.client_id == "registered"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A client's config after `install`, and the proxy's own beside it."""
    monkeypatch.setenv("REPO", "project")
    monkeypatch.setenv("WIKI_TOKEN", "token")
    for suffix in (".json", ".toolpickr.json"):
        text = (FIXTURES / f"proxy_v1{suffix}").read_text("utf-8")
        (tmp_path / f"mcp{suffix}").write_text(text.replace("FOLDER", tmp_path.as_posix()), "utf-8")
    return tmp_path / "mcp.json"


def test_a_version_1_proxy_config(installed):
    config = read_config(installed.with_name("mcp.toolpickr.json"))
    assert (config.servers["git"].command, config.servers["git"].args) == (
        "mcp-server-git",
        ("-r", "project"),
    )
    assert config.servers["wiki"].headers == {"Authorization": "Bearer token"}
    expected = {
        "allow": ("git.*", "wiki.*"),
        "deny": ("git_reset",),
        "pinned": ("git__git_log",),
        "read_only": True,
        "k": 3,
        "embedder": None,
        "reranker": None,
        "min_score": 0.1,
        "startup_timeout": 10,
        "call_timeout": 60,
        "usage_log": installed.with_name("usage.jsonl"),
        "installed_from": installed,
        "inherit_env": True,
    }
    assert {name: getattr(config, name) for name in expected} == expected


def test_a_version_1_install_can_be_undone(installed):
    behind = json.loads(installed.with_name("mcp.toolpickr.json").read_bytes())["mcpServers"]
    assert install("cursor", config=installed, undo=True).moved == ("git", "wiki")
    assert json.loads(installed.read_bytes())["mcpServers"] == behind
