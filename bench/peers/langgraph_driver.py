"""LangGraph on SQLite, synced: a loop of model and tools, whose members are runs of the same graph.

It is as lean as LangGraph allows, with plain dicts for messages and a DeltaChannel. README.md describes the work.
"""

import argparse
import asyncio
import json
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypedDict

import uvloop
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from work import TEXT, plan

LIMIT = {"recursion_limit": 1_000_000}

# The speaker is under "by", because a DeltaChannel turns a dict with a "role" into a slower LangChain message.
Message = dict[str, Any]


def extend(messages: list[Message], writes: list[list[Message]]) -> list[Message]:
    return messages + [message for write in writes for message in write]


class State(TypedDict):
    messages: Annotated[list[Message], DeltaChannel(extend)]


class Agents:
    """The graph, and counts of what it has done."""

    def __init__(self, saver: AsyncSqliteSaver) -> None:
        self.count: Counter[str] = Counter()
        builder = StateGraph(State).add_node("model", self.model).add_node("tools", self.tools)
        builder.add_edge(START, "model").add_edge("tools", "model")
        builder.add_conditional_edges("model", self.route, ["tools", END])
        self.graph = builder.compile(checkpointer=saver)

    async def run(self, job: str, thread: str | None = None) -> str:
        """Gives an agent's answer. A member has no thread of its own, and is stored under its lead's."""
        config = {**LIMIT, "configurable": {"thread_id": thread}} if thread else LIMIT
        state = await self.graph.ainvoke({"messages": [{"by": "user", "content": job}]}, config, durability="sync")
        return str(state["messages"][-1]["content"])

    async def model(self, state: State) -> State:
        self.count["turns"] += 1
        width, depth, steps = map(int, state["messages"][0]["content"].split())
        turn, serial = len(state["messages"]) // 2, self.count["turns"]
        calls = []
        if depth > 0 and turn == 0:
            arguments = {"input": f"{width} {depth - 1} {steps}"}
            calls = [{"id": f"c{serial}_{i}", "name": "delegate", "args": arguments} for i in range(width)]
        elif depth == 0 and steps < 0:
            self.count["parked"] += 1
            try:
                await asyncio.Future()
            finally:
                self.count["parked"] -= 1
        elif depth == 0 and turn < steps:
            calls = [{"id": f"c{serial}", "name": "noop", "args": {}}]
        return {"messages": [{"by": "assistant", "content": TEXT, "tool_calls": calls}]}

    async def route(self, state: State) -> Any:
        return "tools" if state["messages"][-1]["tool_calls"] else END

    async def tools(self, state: State) -> State:
        calls = state["messages"][-1]["tool_calls"]
        if len(calls) == 1:
            return {"messages": [await self.call(calls[0])]}
        return {"messages": await asyncio.gather(*map(self.call, calls))}

    async def call(self, call: Message) -> Message:
        self.count[call["name"]] += 1
        text = TEXT if call["name"] == "noop" else await self.run(call["args"]["input"])
        return {"by": "tool", "tool_call_id": call["id"], "content": text}


async def cancel_seconds(agents: Agents, job: str, members: int) -> float:
    lead = asyncio.create_task(agents.run(job, "run0"))
    while agents.count["parked"] < members:
        if lead.done():
            raise RuntimeError(f"the lead ended early: {lead.result()}")
        await asyncio.sleep(0.005)
    began = time.perf_counter()
    lead.cancel()
    await asyncio.wait([lead])
    while agents.count["parked"]:
        await asyncio.sleep(0.001)
    return time.perf_counter() - began


async def measure(workload: str, size: int, store: Path) -> dict[str, float]:
    job, leads, turns, tools = plan(workload, size)
    async with AsyncSqliteSaver.from_conn_string(str(store / "langgraph.sqlite")) as saver:
        agents = Agents(saver)
        # This keeps lazy imports out of the timing.
        await agents.run("1 1 1", "warm")
        agents.count.clear()
        if workload == "parked":
            line = {"cancel_seconds": await cancel_seconds(agents, job, size)}
        else:
            began = time.perf_counter()
            answers = await asyncio.gather(*(agents.run(job, f"run{number}") for number in range(leads)))
            line = {"seconds": time.perf_counter() - began}
            assert answers == [TEXT] * leads, "wrong answer"
    assert (agents.count["turns"], agents.count["noop"]) == (turns, tools), agents.count
    return {"turns": turns, **line}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["chain", "fanout", "tree", "teams", "parked"])
    parser.add_argument("size", type=int)
    parser.add_argument("--store", type=Path, required=True, help="an empty folder")
    options = parser.parse_args()
    print(json.dumps(uvloop.run(measure(options.workload, options.size, options.store))))
