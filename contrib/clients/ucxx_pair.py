"""A UCXX echo server and client in two processes: ucxx_pair.py tag|stream|am|multi PROGRESS_MODE"""

import asyncio
import subprocess
import sys
from typing import Any

import numpy as np
import ucxx
from ucxx._lib.arr import Array

api, mode, *port = sys.argv[1:]
SIZES = 1, 100, 8191, 8192, 100_000, 1 << 22


async def send(ep: Any, data: Any) -> None:
    if api == "stream":
        await ep._ep.stream_send(Array(data)).wait()
    elif api == "multi":
        await ep.send_multi([data[:1], data])
    else:
        await (ep.am_send if api == "am" else ep.send)(data)


async def recv(ep: Any, size: int) -> Any:
    data = np.zeros(size, "u1")
    if api == "stream":
        await ep._ep.stream_recv(Array(data)).wait()
    elif api == "tag":
        await ep.recv(data)
    else:
        data = await ep.am_recv() if api == "am" else (await ep.recv_multi())[1]
    return np.frombuffer(data, "u1")


async def client() -> None:
    ep = await ucxx.create_endpoint("127.0.0.1", int(port[0]))
    for size in SIZES:
        data = np.random.randint(0, 256, size, "u1")
        await send(ep, data)
        assert np.array_equal(await recv(ep, size), data), size
    await ep.close()


async def server() -> None:
    closed = asyncio.Event()

    async def echo(ep: Any) -> None:
        for size in SIZES:
            await send(ep, await recv(ep, size))
        while ep.alive:  # the peer's close has to reach the error callback
            await asyncio.sleep(0.01)
        closed.set()

    listener = ucxx.create_listener(echo)
    peer = subprocess.Popen([sys.executable, *sys.argv, str(listener.port)])
    assert await asyncio.to_thread(peer.wait) == 0
    await closed.wait()
    listener.close()


ucxx.init(progress_mode=mode)
asyncio.run(client() if port else server())
