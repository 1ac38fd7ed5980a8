"""If this fails after an upgrade of psycopg, postgres/_compat.py needs to follow it."""

import psycopg
import pytest

from toolpickr_integrations.postgres import _compat


def test_psycopg_runs_queries_through_connection_wait_and_wakes_it_while_the_server_is_silent(
    postgres, monkeypatch
):
    assert callable(psycopg.Connection.wait)
    connection = _compat.Connection.connect(postgres.url, autocommit=True)
    try:
        assert connection.execute("SELECT 1").fetchone() == (1,)
        monkeypatch.setattr(_compat, "SILENCE_SECONDS", 0.1)
        with pytest.raises(psycopg.OperationalError, match="no answer came"):
            connection.execute("SELECT pg_sleep(5)")
    finally:
        connection.close()
