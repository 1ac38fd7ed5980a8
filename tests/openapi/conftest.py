"""A real FastAPI server on 127.0.0.1. It listens on two ports, which are two origins."""

import asyncio
import socket
import threading
from typing import Annotated

import pytest
import uvicorn
from fastapi import FastAPI, Form, Header, HTTPException, Query, Request, UploadFile
from fastapi.responses import RedirectResponse, Response, StreamingResponse
from pydantic import BaseModel


class Order(BaseModel):
    id: str
    note: str | None = "none"
    parts: list["Order"] = []


def make_app(seen):
    app = FastAPI(generate_unique_id_function=lambda route: route.name, servers=[{"url": "http://shop.test"}])

    @app.put("/orders/{id}")
    def save(
        id: str, order: Order, x_trace: Annotated[str, Header()] = "", tag: Annotated[list[str], Query()] = ()
    ):
        return {"id": id, "order": order, "trace": x_trace, "tag": tag}

    @app.post("/login")
    def login(user: Annotated[str, Form()], roles: Annotated[list[str], Form()]):
        return [user, roles]

    @app.post("/upload")
    async def upload(file: UploadFile, title: Annotated[str, Form()]):
        return [title, await file.read()]

    @app.get("/whoami")
    def whoami(
        request: Request, x_api_key: Annotated[str, Header()], fail: bool = False, page_token: str = ""
    ):
        echo = [x_api_key, request.headers.get("authorization"), request.query_params.get("key"), page_token]
        if fail:
            raise HTTPException(401, echo)
        return echo

    @app.get("/go")
    def go(to: str):
        return RedirectResponse(to)

    @app.get("/stream")
    def stream(pause: float = 0):
        async def endless():
            while True:
                yield "é" * (1 if pause else 5000)
                await asyncio.sleep(pause)

        return StreamingResponse(endless(), media_type="text/plain")

    @app.get("/image")
    def image():
        return Response(b"\x89PNG\0\0", media_type="image/png")

    @app.api_route("/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
    async def echo(request: Request):
        target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        return {
            "target": target.rstrip(b"?"),
            "body": await request.body(),
            "cookie": request.headers.get("cookie"),
        }

    async def recorded(scope, receive, send):
        seen.append(scope)
        await app(scope, receive, send)

    return app.openapi(), recorded


class Shop:
    def __init__(self):
        self.seen = []
        self.document, app = make_app(self.seen)
        self.sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.url, self.other_url = (f"http://127.0.0.1:{s.getsockname()[1]}" for s in self.sockets)
        self.server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))


@pytest.fixture(scope="package")
def running_shop():
    shop = Shop()
    thread = threading.Thread(target=shop.server.run, args=(shop.sockets,), daemon=True)
    thread.start()
    yield shop
    shop.server.should_exit = True
    thread.join(10)


@pytest.fixture
def shop(running_shop):
    running_shop.seen.clear()
    return running_shop
