"""DBOS on PostgreSQL: a workflow for each agent, and a step for each model call and tool call.

Each run has a schema of its own, and drops it. README.md describes the work.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import uvloop
from dbos import DBOS, SetWorkflowID
from work import TEXT, plan

Message = dict[str, Any]
COUNT: Counter[str] = Counter()
# How often a lead looks for its members' results. DBOS's default of a second would add idle time.
POLL_SECONDS = 0.1


async def call_model(messages: list[Message]) -> Message:
    COUNT["turns"] += 1
    width, depth, steps = map(int, messages[0]["content"].split())
    turn, calls = len(messages) // 2, []
    if depth > 0 and turn == 0:
        calls = [{"id": f"c{i}", "name": "delegate", "input": f"{width} {depth - 1} {steps}"} for i in range(width)]
    elif depth == 0 and turn < steps:
        calls = [{"id": f"c{turn}", "name": "noop"}]
    elif OPTIONS.workload == "worker":
        COUNT["staying"] += 1
        if COUNT["staying"] == OPTIONS.size:
            print(json.dumps({"turns": COUNT["turns"], "launched": LAUNCHED}), flush=True)
        await asyncio.Event().wait()
    return {"role": "assistant", "content": TEXT, "tool_calls": calls}


async def call_tool() -> str:
    COUNT["tools"] += 1
    return TEXT


async def converse(job: str) -> str:
    messages: list[Message] = [{"role": "user", "content": job}]
    while True:
        messages.append(await model(messages))
        calls = messages[-1]["tool_calls"]
        if not calls:
            return str(messages[-1]["content"])
        members = [await DBOS.start_workflow_async(agent, call["input"]) if "input" in call else None for call in calls]
        for call, member in zip(calls, members, strict=True):
            text = await (member.get_result(polling_interval_sec=POLL_SECONDS) if member else tool())
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})


model, tool, agent = DBOS.step()(call_model), DBOS.step()(call_tool), DBOS.workflow()(converse)


def launch(schema: str) -> None:
    url = OPTIONS.store.replace("postgres://", "postgresql://", 1)
    config = {"name": "peer", "system_database_url": url, "dbos_system_schema": schema}
    DBOS(config={**config, "log_level": "ERROR", "enable_otlp": False})
    DBOS.launch()


async def run_all(job: str, leads: int, name: str) -> list[str]:
    async def run(number: int) -> str:
        with SetWorkflowID(f"{name}{number}"):
            return str(await agent(job))

    return await asyncio.gather(*map(run, range(leads)))


async def measure(schema: str) -> dict[str, float]:
    job, leads, turns, tools = plan(OPTIONS.workload, OPTIONS.size)
    launch(schema)
    # This keeps lazy imports out of the timing.
    await run_all("1 1 1", 1, "warm")
    COUNT.clear()
    began = time.perf_counter()
    answers = await run_all(job, leads, "run")
    seconds = time.perf_counter() - began
    assert answers == [TEXT] * leads, "wrong answer"
    assert (COUNT["turns"], COUNT["tools"]) == (turns, tools), COUNT
    return {"turns": turns, "seconds": seconds}


async def serve() -> None:
    """An executor, until its input ends. The first one begins the work, and the next recovers it as it launches."""
    launch(OPTIONS.schema)
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 0)
    await run_all("0 0 3", OPTIONS.size if OPTIONS.begin else 0, "run")
    await asyncio.Event().wait()


@contextmanager
def executor(schema: str, *flags: str) -> Iterator[dict[str, float]]:
    """Starts an executor, gives what it says once all its agents are at work, and then kills it."""
    words = [sys.executable, __file__, "worker", str(OPTIONS.size), "--store", OPTIONS.store, "--schema", schema]
    with subprocess.Popen([*words, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.kill()


def killed(schema: str) -> dict[str, dict[str, float]]:
    """No living executor takes a dead one's workflows, so it is restarted at once, as the best supervisor would."""
    with executor(schema, "--begin"):
        began = time.monotonic()
    with executor(schema) as said:
        ended = time.monotonic()
    assert said["turns"] == OPTIONS.size, "a finished turn was repeated"
    return {"figures": {"seconds": ended - began, "seconds_to_start": said["launched"] - began}}


def main() -> None:
    schema = f"dbos_bench_{uuid.uuid4().hex}"
    try:
        print(json.dumps(killed(schema) if OPTIONS.workload == "killed" else uvloop.run(measure(schema))))
    finally:
        DBOS.destroy()
        with psycopg.connect(OPTIONS.store) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


if __name__ == "__main__":
    LAUNCHED = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["chain", "fanout", "tree", "teams", "killed", "worker"])
    parser.add_argument("size", type=int)
    parser.add_argument("--store", required=True, help="a postgres:// URL")
    parser.add_argument("--schema", help="for a worker: the schema of the run that started it")
    parser.add_argument("--begin", action="store_true", help="for a worker: begin the work")
    OPTIONS = parser.parse_args()
    if OPTIONS.workload == "worker":
        uvloop.run(serve())
    else:
        main()
