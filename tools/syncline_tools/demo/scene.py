"""The stack, fake systems and clock that the demo's chapters share, and their checks."""

import reprlib
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline.commands import Result, follow
from syncline.config.timing import DEFAULT_ZONE
from syncline_tools.clock import ManualClock
from syncline_tools.stack import LocalStack
from syncline_tools.starter import shipped_project
from syncline_tools.systems import Systems

_MOST_SHOWN = 3


class MismatchError(Exception):
    """A result differs from what the fake systems' own data says it should be."""


@dataclass
class Scene:
    clock: ManualClock
    systems: Systems
    stack: LocalStack
    checks: int = 0

    def tell(self, text: str) -> None:
        moment = datetime.fromtimestamp(self.clock.now(), ZoneInfo(DEFAULT_ZONE))
        print(f"   {moment:%H:%M}  {text}", flush=True)

    def expect(self, what: str, found: Json, expected: Json) -> None:
        self.checks += 1
        if found == expected:
            return
        if isinstance(found, dict) and isinstance(expected, dict):
            keys = [key for key in expected | found if found.get(key) != expected.get(key)]
            found, expected = (
                {key: side.get(key) for key in keys[:_MOST_SHOWN]} for side in (found, expected)
            )
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = 300
        brief.maxdict = 10
        raise MismatchError(f"{what}: found {brief.repr(found)}, expected {brief.repr(expected)}.")

    def invoke(self, function: str, sample: str, **changes: Json) -> Json:
        """Send a file of events/ to a function."""
        return self.stack.invoke(function, _sample(sample) | changes)

    def stage(self, stage: str, **changes: Json) -> JsonObject:
        summary: JsonObject = self.invoke(stage, stage, **changes)
        self.expect(f"The {stage} ({summary['message']})", summary["outcome"], "done")
        return summary

    def command(self, name: str, **changes: Json) -> Result[JsonObject]:
        """Run an operator's command until it has finished."""

        def send(event: JsonObject) -> Result[JsonObject]:
            reply = self.stack.invoke("ops", event | {"exact": True})
            return Result.from_json(exactjson.loads(reply["exact"]))

        results = list(follow(send, _sample(f"ops-{name}") | changes))
        for result in results:
            self.expect(f"The exit status of {name} ({result.message})", result.exit_status, 0)
        return Result([row for result in results for row in result.rows], results[-1].message)

    def exported(self, strategy: str) -> dict[str, JsonObject]:
        return {row["id"]: row for row in self.command("export", strategy=strategy).rows}

    def wait_for(self, stage: str, minutes: int) -> JsonObject:
        """Let the schedule tick until it has run this stage. Gives the run's summary."""
        for _ in range(minutes):
            self.clock.advance(60 - self.clock.now() % 60)
            invocations = self.stack.tick()
            if errors := [one.error for one in invocations if one.error]:
                raise errors[0]
            for invocation in invocations:
                if invocation.function == stage and "run" in invocation.reply:
                    summary: JsonObject = invocation.reply
                    return summary
        raise MismatchError(f"The schedule started no {stage} in {minutes} minutes.")


def _sample(name: str) -> JsonObject:
    event: JsonObject = exactjson.loads((shipped_project() / f"events/{name}.json").read_bytes())
    return event
