"""The SDK's own server on loopback, over either HTTP transport, with an authorization server in front."""

import base64
import hashlib
import socket
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode

import uvicorn
from mcp.server import MCPServer
from mcp.shared.exceptions import MCPError
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response


class Remote:
    """Only the latest tokens are valid. Without `registers`, the one client is "by-hand"."""

    def __init__(self, origin, sse, locked, registers):
        self.origin, self.url = origin, origin + ("/events" if sse else "/mcp")
        self.locked, self.registers = locked, registers
        self.access = self.refresh = self.asked = self.post_status = None
        self.issued = self.calls = 0
        server = MCPServer("remote")

        @server.tool()
        def repeat(times: int) -> str:
            self.calls += 1
            return "x" * times

        @server.tool()
        def blab() -> str:
            raise MCPError(-32000, f"{self.access} may not do that")

        self.app = (
            server.sse_app(sse_path="/events")
            if sse
            else GZipMiddleware(server.streamable_http_app(json_response=True))
        )

    async def __call__(self, scope, receive, send):
        answer = await self.answer(Request(scope, receive)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send)

    async def answer(self, request):
        path = request.url.path
        if self.post_status and request.method == "POST":
            return Response(status_code=self.post_status)
        if not self.locked:
            return None
        if path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": self.url, "authorization_servers": [self.origin]})
        if path == "/.well-known/oauth-authorization-server":
            names = ["authorization", "token", "revocation", *["registration"] * self.registers]
            endpoints = {f"{name}_endpoint": f"{self.origin}/{name}" for name in names}
            methods = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return JSONResponse({"issuer": self.origin, **endpoints, **methods})
        if path == "/registration":
            return JSONResponse({**await request.json(), "client_id": "registered"}, 201)
        if path == "/authorization":
            self.asked = dict(request.query_params)
            reply = urlencode({"code": "made-up-code", "state": self.asked["state"]})
            return RedirectResponse(f"{self.asked['redirect_uri']}?{reply}", 302)
        if path == "/token":
            return self.token(dict(parse_qsl((await request.body()).decode())))
        if path == "/revocation":
            self.access = self.refresh = None
            return Response()
        if self.access and request.headers.get("Authorization") == f"Bearer {self.access}":
            return None
        return Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})

    def token(self, form):
        if not self.registers and (form.get("client_id"), form.get("client_secret")) != (
            "by-hand",
            "made-up-secret",
        ):
            return JSONResponse({"error": "invalid_client"}, 401)
        if form["grant_type"] == "refresh_token":
            valid = form["refresh_token"] == self.refresh
        else:
            digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            valid = (form["code"], digest.decode().rstrip("=")) == (
                "made-up-code",
                self.asked["code_challenge"],
            )
        if not valid:
            return JSONResponse({"error": "invalid_grant"}, 400)
        self.issued += 1
        self.access, self.refresh = f"made-up-access-{self.issued}", f"made-up-refresh-{self.issued}"
        return JSONResponse(
            {"access_token": self.access, "refresh_token": self.refresh, "token_type": "Bearer"}
        )


@contextmanager
def remote_server(*, sse=False, locked=False, registers=True, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        remote = Remote(f"http://127.0.0.1:{listener.getsockname()[1]}", sse, locked, registers)
        server = uvicorn.Server(
            uvicorn.Config(remote, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        )
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield remote
        finally:
            server.should_exit = True
            thread.join()
