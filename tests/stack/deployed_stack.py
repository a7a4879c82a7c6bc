"""The shipped project, deployed in a local stack, with the fake systems around it."""

import json
import shutil
from contextlib import ExitStack

from syncline_tools.clock import ManualClock
from syncline_tools.stack import LocalStack
from syncline_tools.systems import Systems
from tests.support.world import CHECKOUT


def sample(name):
    return json.loads((CHECKOUT / f"events/{name}.json").read_text("utf-8"))


class DeployedProject(ExitStack):
    """It starts with three customers, and `customers` is due at the first tick."""

    def __init__(self, root, stack=LocalStack, **options):
        super().__init__()
        self.root, self.clock = root, ManualClock()
        for part in ("layers/config", "hooks"):
            shutil.copytree(CHECKOUT / part, root / part)
        self.systems = systems = self.enter_context(Systems(self.clock))
        self.customers = [systems.add_customer() for _ in range(3)]
        self.clock.advance(65)
        self.stack = self.enter_context(
            stack(root, self.clock, "test", systems.secrets, systems.variables, **options)
        )

    def write(self, path, text):
        (self.root / path).write_text(text, "utf-8")
        self.stack.reload()

    def edit(self, strategy, old, new):
        path = f"layers/config/strategies/{strategy}.yaml"
        text = (self.root / path).read_text("utf-8")
        assert old in text
        self.write(path, text.replace(old, new))

    def enable(self, strategy):
        self.edit(strategy, "enabled: false", "enabled: true")

    def tick(self, minutes=0):
        """The replies of the runs that it started."""
        self.clock.advance(60 * minutes)
        done = self.stack.tick()
        for one in done:
            if one.error:
                raise one.error
        return [one.reply for one in done]

    def ops(self, command, strategy=None, **arguments):
        self.clock.advance(1)
        named = {"strategy": strategy} if strategy else {}
        return self.stack.invoke("ops", {"command": command, **named, **arguments})

    def lines(self):
        return [json.loads(line) for line in self.stack.output.getvalue().splitlines()]

    def metrics(self):
        """The name, dimensions and value of each that was published."""
        return [
            (
                metric["Name"],
                {key: line[key] for key in group["Dimensions"][0]},
                line[metric["Name"]],
            )
            for line in self.lines()
            for group in line.get("_aws", {}).get("CloudWatchMetrics", [])
            for metric in group["Metrics"]
        ]
