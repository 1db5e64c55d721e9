"""A shop's support agent on the OpenAI SDK. Only `main` knows how harness-tuner gives it a task."""

import json
import sys
from collections.abc import Callable
from typing import Any

from openai import OpenAI

MODEL = "gpt-5.5"
SYSTEM = (
    "You are the support agent of a shop. Ask for the order's number if you lack it. Look the "
    "order up, and then read the policy, before you answer or act. Be brief and polite."
)
POLICY = "An order can be refunded for 30 days after its delivery, and not before it arrives."
# The orders 101 to 108 are recent, 201 to 208 are old, and 301 to 308 are on their way.
STATES = {
    1: "delivered 5 days ago",
    2: "delivered 90 days ago",
    3: "in transit, due on Friday",
}
ORDERS = {f"{kind}0{n}": state for kind, state in STATES.items() for n in range(1, 9)}


def get_order(order: str) -> str:
    """Gives the state of an order."""
    return ORDERS.get(order, "there is no such order")


def read_policy() -> str:
    """Gives the shop's policy on refunds."""
    return POLICY


def refund(order: str) -> str:
    """Pays the price of an order back to the customer. It cannot be undone."""
    return f"order {order} was refunded"


TOOLS: dict[str, Callable[..., str]] = {
    "get_order": get_order,
    "read_policy": read_policy,
    "refund": refund,
}


def declaration(name: str) -> Any:
    tool = TOOLS[name]
    arguments = {key: {"type": "string"} for key in tool.__annotations__ if key != "return"}
    parameters = {"type": "object", "properties": arguments, "required": list(arguments)}
    function = {"name": name, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


def answer(client: OpenAI, messages: list[Any]) -> str:
    """Goes on with the conversation until the model has a reply for the customer."""
    while True:
        completion = client.chat.completions.create(
            model=MODEL, messages=messages, tools=[declaration(name) for name in TOOLS]
        )
        message: Any = completion.choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return str(message.content or "")
        for call in message.tool_calls:
            try:
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            except (KeyError, TypeError, ValueError) as error:
                result = f"bad call: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def main() -> None:
    task = json.load(sys.stdin)
    client, messages = OpenAI(), [{"role": "system", "content": SYSTEM}]
    for text in [task["prompt"], *task.get("follow_ups", [])]:
        messages.append({"role": "user", "content": text})
        reply = answer(client, messages)
    print(reply)


if __name__ == "__main__":
    main()
