"""A support agent that needs no package. A task's `input` can give it a quirk."""

import json
import os
import sys
import threading
import urllib.request

task = json.load(sys.stdin)
quirk = task["input"]
with open("requests.jsonl", "a") as log:
    log.write(json.dumps({"task": task, "key": os.environ["TEST_KEY"]}) + "\n")


def ask(messages, with_tools=True):
    names = ["find", "policy", "refund"] + ["more"] * (quirk == "more tools")
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    body = {"model": "m", "messages": messages, "tools": tools * with_tools}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {
            "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"],
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def classify():
    ask([{"role": "user", "content": "Was that rude?"}], with_tools=False)


messages = [{"role": "system", "content": "Help the customer."}]
for text in [task["prompt"], *task["follow_ups"]]:
    if quirk == "forgets":
        del messages[1:]
    messages.append({"role": "user", "content": text})
    messages.append(ask(messages))
    while calls := messages[-1].get("tool_calls"):
        with open("ran.txt", "a") as log:
            log.write(calls[0]["function"]["name"] + "\n")
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": "ok " * 50})
        messages.append(ask(messages))
if quirk == "classifies":
    for _ in range(3):
        threading.Thread(target=classify).start()
print(messages[-1]["content"] + " Goodbye.")
