"""A provider that does no work, so that a load test measures the proxy in front of it.

It prints its address, answers each request with the same reply, and leaves each stream open.
"""

import asyncio
import json
import re
import resource

MESSAGE = {"role": "assistant", "content": "Done."}
REPLY = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "model",
        "choices": [{"index": 0, "message": MESSAGE, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 102},
    }
)
CHUNK = json.dumps({"choices": [{"index": 0, "delta": MESSAGE}]})
OK = "HTTP/1.1 200 OK\r\ncontent-type: "
WHOLE = f"{OK}application/json\r\ncontent-length: {len(REPLY)}\r\n\r\n{REPLY}".encode()
OPEN = f"{OK}text/event-stream\r\n\r\ndata: {CHUNK}\n\n".encode()
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
MAX_HEAD_BYTES = 4096


class Connection(asyncio.BufferedProtocol):
    """Keeps a request's head, and only counts the bytes of its body."""

    buffer = memoryview(bytearray(1 << 18))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport
        self.head, self.received = b"", 0

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self.received < MAX_HEAD_BYTES:
            self.head += self.buffer[: min(nbytes, MAX_HEAD_BYTES)]
        self.received += nbytes
        end = self.head.find(b"\r\n\r\n")
        length = LENGTH.search(self.head, 0, end)
        if length and self.received >= end + 4 + int(length[1]):
            self.transport.write(OPEN if self.head.find(b"event-stream", 0, end) > 0 else WHOLE)
            self.head, self.received = b"", 0


async def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
