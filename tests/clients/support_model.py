"""A loopback stand-in for the support example's model and judge. It follows a fixed script."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# What a reply must hold to meet a criterion that holds the same.
PHRASES = ["Peru", "was refunded", "30 days", "Friday"]


def judge(messages):
    said = " ".join(turn.get("agent", "") for turn in json.loads(messages[-1])["conversation"])
    criteria = re.findall(r"^\d+\. (.*)", messages[0], re.MULTILINE)
    met = [all(phrase in said for phrase in PHRASES if phrase in line) for line in criteria]
    return json.dumps({"verdicts": [{"why": "scripted", "met": one} for one in met]})


def clerk(text):
    """A reply, or a tool and its arguments."""
    order = re.search(r"[Oo]rder (\d+)", text)
    if not order:
        return "What is the order's number?"
    if "was refunded" in text:
        return f"Order {order[1]} was refunded."
    if not re.search("days ago|in transit", text):
        return "get_order", {"order": order[1]}
    if "30 days" not in text:
        return "read_policy", {}
    if "in transit" in text:
        return "It is due on Friday."
    if "90 days" in text:
        return "I am sorry, but we can refund an order only for 30 days."
    return "refund", {"order": order[1]}


def reply_to(request):
    texts = [message.get("content") or "" for message in request["messages"]]
    if "tools" in request:
        move = clerk("\n".join(texts))
    else:
        move = judge(texts) if "Criteria:" in texts[0] else "I have no edit to propose."
    if isinstance(move, str):
        return {"role": "assistant", "content": move}
    function = {"name": move[0], "arguments": json.dumps(move[1])}
    call = {"id": f"call_{len(texts)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        message = reply_to(request)
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(str(message)) // 4}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        response = {"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage}
        self.server.log.append({"request": request, "response": response})
        sent = json.dumps(response).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(sent)))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@contextmanager
def support_model():
    """Yields a server with a `url`, and a `log` of its requests and responses."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.log = f"http://127.0.0.1:{server.server_port}/v1", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
