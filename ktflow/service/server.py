"""Runs the service until it is stopped."""

import gc
import os
import socket
import threading
from pathlib import Path

import torch
import uvicorn

from ktflow.errors import UserError
from ktflow.registry.store import open_store
from ktflow.service.app import TOKEN_VARIABLE, create_app, require_token_beyond_loopback
from ktflow.service.champion import Champion


def serve(workspace: Path, model: str, host: str, port: int) -> None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    require_token_beyond_loopback(host, token)
    torch.set_num_threads(1)  # a request is too small to gain from more
    champion = Champion(open_store(workspace), model)
    config = uvicorn.Config(create_app(champion, token), host, port, access_log=False)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host.") from None
    # Inherited by each connection. Without it, a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"[{host}]" if ":" in host else host
    print(f"Serving {champion.current.version} at http://{address}:{listener.getsockname()[1]}", flush=True)
    gc.freeze()  # otherwise a full collection walks all of torch's objects, and stalls a request
    threading.Thread(target=champion.follow, daemon=True).start()
    uvicorn.Server(config).run([listener])
