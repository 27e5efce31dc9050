"""Has schemathesis call a real `troupe serve`, and checks every answer against the server's own OpenAPI document.

Generated names would only ever find 404, so most requests are pointed at a team that has a member, a question and an
approval. It also fails if some operation never succeeded. The argument is the folder with troupe and troupe-bench.
"""

import itertools
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import requests
import schemathesis
import schemathesis.cli

SEED = 1
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
# The stand-in model's name is how often it calls `noop` before it answers.
TEAM_FILE = """
lead = "lead"
models.default = {{ name = "1", base_url = "http://127.0.0.1:{port}/v1" }}
models.brief = {{ name = "0", base_url = "http://127.0.0.1:{port}/v1" }}
agents.lead = {{ instructions = "Lead.", tools = ["noop"], approve = ["noop"] }}
agents.expert = {{ instructions = "Answer.", model = "brief" }}
tools.noop = {{ description = "Does nothing.", command = ["true"] }}
access = [{{ token_env = "TEST_TOKEN", tenant = "acme", principal = "tester" }}]
"""
STREAMS = ("events", "deltas")
WAIT_MS = 50


class Guide:
    """Steers generated requests to things that exist, and away from waiting."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token
        self.random, self.numbers = random.Random(SEED), itertools.count()
        # Each operation has a team of its own, until it has changed it.
        self.places: dict[str, dict[str, str]] = {}
        self.statuses: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def call(self, path: str, body: object = None) -> Any:
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {self.token}"}
        response = requests.request(method, f"{self.url}/v1/teams/{path}", json=body, headers=headers, timeout=20)
        response.raise_for_status()
        return response.content and response.json()

    def parked_team(self) -> dict[str, str]:
        team = f"real-{next(self.numbers)}"
        self.call(f"{team}/runs", {"prompt": "Go."})
        member = self.call(f"{team}/members", {"agent": "expert", "task": "Work."})["name"]
        ask = self.call(f"{team}/members/{member}/asks", {"question": "Well?"})["ask_id"]
        return {"team": team, "member": member, "ask": ask, "id": self.call(f"{team}/outcome")["pending"][0]["id"]}

    def finish(self, place: dict[str, str]) -> None:
        """Has the team write some text and close, which ends its streams."""
        self.call("{team}/approvals/{id}".format(**place), {"decision": "approve"})
        self.call("{team}/close".format(**place), {})

    def steer(self, case: Any) -> None:
        operation = case.operation.definition.raw["operationId"]
        path, body = case.path_parameters or {}, case.body if isinstance(case.body, dict) else {}
        if operation == "wait" or operation == "outcome":
            shorten(body if operation == "wait" else case.query)
        unreached = not self.has_succeeded(operation)

        def mostly() -> bool:
            return unreached or self.random.random() < 0.8

        if "team" not in path:
            return
        # A generated name could be that of an open team, whose stream would never end.
        if operation not in STREAMS and not mostly():
            # Names are also taken from earlier answers, and no operation may spoil another's team.
            if str(path["team"]).startswith("real-"):
                case.path_parameters = path | {"team": "other"}
            return
        if operation not in self.places:
            self.places[operation] = self.parked_team()
            if operation in STREAMS:
                threading.Timer(0.3, self.finish, [self.places[operation]]).start()
        place = self.places[operation]
        case.path_parameters = {name: place[name] if name == "team" or mostly() else path[name] for name in path}
        real = {"agent": "expert", "members": ["expert-1"], "team": f"fork-{next(self.numbers)}", "lead": "lead"}
        if body and mostly():
            case.body = body | {name: value for name, value in real.items() if name in body}

    def has_succeeded(self, operation: str) -> bool:
        return any(status < 300 for status in self.statuses[operation])

    def note(self, case: Any, status: int) -> None:
        operation = case.operation.definition.raw["operationId"]
        self.statuses[operation][status] += 1
        changed = status == 204 and operation not in (*STREAMS, "fork")
        missed = status == 204 and operation in STREAMS and not self.statuses[operation][200]
        # A few fresh teams are enough. After them, the operation meets one that it has already changed.
        if (changed and self.statuses[operation][204] < 4) or missed:
            self.places.pop(operation, None)


def shorten(fields: dict[str, Any]) -> None:
    """Replaces a timeout that is absent or valid. Any other is left for the server to refuse."""
    given = fields.get("timeout_ms")
    if given is None or given == [] or any(map(is_valid_timeout, given if isinstance(given, list) else [given])):
        fields["timeout_ms"] = WAIT_MS


def is_valid_timeout(value: object) -> bool:
    return str(value).isascii() and str(value).isdigit() and 0 < int(str(value)) <= 300_000


def start(stack: ExitStack, *words: str | Path, **variables: str) -> Any:
    """Starts a server, which lasts as long as the stack, and gives its first line."""
    environment = {"PATH": os.environ["PATH"], **variables}
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    stack.enter_context(process)
    stack.callback(process.terminate)
    assert process.stdout
    return json.loads(process.stdout.readline())


def main() -> None:
    binaries, token = Path(sys.argv[1]).resolve(), secrets.token_hex(24)
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    with ExitStack() as stack:
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
        Path("team.toml").write_text(TEAM_FILE.format(**start(stack, binaries / "troupe-bench", "server")))
        serve = ["serve", "team.toml", "--listen", "127.0.0.1:0", "--json"]
        url = start(stack, binaries / "troupe", *serve, TEST_TOKEN=token)["url"]
        guide = Guide(url, token)
        schemathesis.hook("before_call")(lambda context, case, kwargs: guide.steer(case))
        schemathesis.hook("after_call")(lambda context, case, response: guide.note(case, response.status_code))
        flags = {
            "url": url,
            "header": f"Authorization: Bearer {token}",
            "checks": ",".join(CHECKS),
            "phases": "examples,coverage,fuzzing",
            "seed": SEED,
            "max-examples": 40,
            "max-redirects": 0,
            "request-timeout": 10,
            "generation-database": "none",
            "suppress-health-check": "all",
            "warnings": "off",
        }
        try:
            words = ["run", f"{url}/openapi.json", *(f"--{name}={value}" for name, value in flags.items())]
            schemathesis.cli.schemathesis.main(words)
        except SystemExit as end:
            failed = end.code
        paths = requests.get(f"{url}/openapi.json", timeout=20).json()["paths"]

    operations = [operation["operationId"] for methods in paths.values() for operation in methods.values()]
    for operation in operations:
        print(f"{operation:16}", dict(sorted(guide.statuses[operation].items())))
    unreached = [name for name in operations if not guide.has_succeeded(name)]
    sys.exit(failed or (f"These operations never succeeded: {', '.join(unreached)}" if unreached else 0))


main()
