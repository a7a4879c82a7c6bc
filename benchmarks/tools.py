"""The two tools, each as a command in a process of its own, starting with nothing stored."""

import json
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from benchmarks.processes import BENCH_BIN, Usage, moto_server, timed
from benchmarks.workload import FORM, NO_LIMIT, PAGE_SIZE, write_project
from syncline.base.exactjson import JsonObject
from syncline_tools.aws import CREDENTIALS
from syncline_tools.fakes.qiqiao import FakeQiqiao


class Syncline(ExitStack):
    def __init__(
        self,
        qiqiao: FakeQiqiao,
        rate: int = NO_LIMIT,
        shop: JsonObject | None = None,
        target: JsonObject | None = None,
    ) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory()))
        connections = {"qiqiao": qiqiao.connection | {"rate": rate}}
        write_project(
            self.folder, connections | ({"shop": shop} if shop else {}), "*/4 * * * *", target
        )
        self._moto = self.enter_context(moto_server())
        self.variables = CREDENTIALS | {"AWS_ENDPOINT_URL": self._moto.url}
        self.run("setup")

    def run(self, *words: str) -> Usage:
        command = [str(Path(sys.executable).with_name("syncline")), "--local", "--json", *words]
        before = self._moto.cpu()
        usage = timed(command, self.variables, self.folder)
        return replace(usage, emulator_cpu=self._moto.cpu() - before)

    def pull(self) -> Usage:
        return self.run("pull", FORM)

    def catch_up(self) -> None:
        self.pull()
        self.run("reconcile", FORM)

    def versions(self) -> dict[str, int]:
        rows = map(json.loads, self.run("export", FORM).output.splitlines())
        return {row["id"]: row["data"]["version"] for row in rows}


class Dlt(ExitStack):
    """It is handed a token, so no login counts against it."""

    def __init__(
        self,
        qiqiao: FakeQiqiao,
        destination: str = "duckdb",
        variables: dict[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._variables = variables or {}
        self._folder = Path(self.enter_context(TemporaryDirectory()))
        self._arguments = [qiqiao.url, _token(qiqiao), str(PAGE_SIZE), destination]

    def pull(self) -> Usage:
        return self._run("load")

    def catch_up(self) -> None:
        self.pull()

    def versions(self) -> dict[str, int]:
        return dict(json.loads(self._run("versions").output))

    def _run(self, action: str) -> Usage:
        script = Path(__file__).with_name("dlt_pipeline.py")
        variables = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(self._folder)}
        command = [str(BENCH_BIN / "python"), "-I", str(script), action, *self._arguments]
        return timed(command, variables | self._variables, self._folder)


def _token(qiqiao: FakeQiqiao) -> str:
    login = {"corpId": qiqiao.corp_id, "account": qiqiao.account, "secret": qiqiao.secret}
    query = login | {"timestamp": "1", "random": "1"}
    with requests.Session() as session:
        session.trust_env = False
        key = session.get(f"{qiqiao.url}/securities/access_key", params=query).json()["data"]
        query["accessKey"] = key
        return str(
            session.get(f"{qiqiao.url}/securities/qiqiao_token", params=query).json()["data"]
        )
