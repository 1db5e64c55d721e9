"""A stand-in model on loopback, and studies whose tasks it can do.

A task that says `Run N commands` gets that many calls of its tool, and every task ends with `done`.
"""

import asyncio
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SYSTEM = "You are an agent. When the task is done, give your final reply without a tool call."
ANSWER = "done"
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
COMMANDS = re.compile(r"Run (\d+) commands")


@dataclass
class Model:
    seconds: float
    url: str = ""
    calls: int = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
                body = await reader.readexactly(int(length[1]))
                self.calls += 1
                if self.seconds:
                    await asyncio.sleep(self.seconds)
                reply = json.dumps(respond(json.loads(body), len(body) // 4))
                head = f"content-type: application/json\r\ncontent-length: {len(reply)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n{reply}".encode())
        writer.close()


def respond(request: Any, tokens: int) -> dict[str, Any]:
    messages, tools = request["messages"], request.get("tools")
    task = next(message["content"] for message in messages if message["role"] == "user")
    wanted = COMMANDS.search(str(task))
    done = sum(message["role"] == "tool" for message in messages)
    message: dict[str, Any] = {"role": "assistant", "content": ANSWER}
    ending = "stop"
    if tools and wanted and done < int(wanted[1]):
        tool = tools[0]["function"]
        arguments = {tool["parameters"]["required"][0]: f"printf %02000d {done}"}
        function = {"name": tool["name"], "arguments": json.dumps(arguments)}
        call = {"id": f"call_{done}", "type": "function", "function": function}
        message, ending = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "model",
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5},
    }


@contextmanager
def serving(seconds: float = 0) -> Iterator[Model]:
    """A model that takes this long for each reply."""
    model, loop = Model(seconds), asyncio.new_event_loop()
    starting = asyncio.start_server(model.serve, "127.0.0.1", 0, backlog=4096)
    server = loop.run_until_complete(starting)
    model.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield model
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()


def write_study(
    folder: Path, model: Model, tasks: int, commands: int, isolation: str | None = None
) -> None:
    rows = (
        {"id": f"t{n}", "prompt": f"Task {n}. Run {commands} commands.", "answer": ANSWER}
        for n in range(tasks)
    )
    folder.mkdir(exist_ok=True)
    (folder / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    study = {
        "suite": {"kind": "tasks", "path": "tasks.jsonl"},
        "model": {"base_url": model.url, "name": "model"},
        "seed": {"prompt": {"system": SYSTEM}, "stop": {"max_calls": commands + 1}},
        "sandbox": {"isolation": isolation},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
