"""Runs the service until it is stopped."""

import gc
import socket
import threading

import torch
import uvicorn

from ktflow.cli.service.app import create_app
from ktflow.cli.service.champion import Champion
from ktflow.errors import UserError
from ktflow.registry.store import Store

POLL_SECONDS = 1.0


def serve(store: Store, model: str, host: str, port: int, token: str) -> None:
    torch.set_num_threads(1)  # a request is too small to gain from more
    champion = Champion(store, model)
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
    stop = threading.Event()
    threading.Thread(target=champion.follow, args=(POLL_SECONDS, stop), daemon=True).start()
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stop.set()
