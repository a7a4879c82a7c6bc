"""A project in a temporary folder, with embedded AWS, the four fakes and a manual clock."""

import shutil
import textwrap
from contextlib import ExitStack
from pathlib import Path

import yaml

from syncline.config.project import load_project
from syncline.config.timetable import config_digest, read_timetable
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary
from syncline.stages.run import Options, Run, Runtime
from syncline.stages.runner import run_stage
from syncline.stages.scheduler import SCHEDULED, Scheduler
from syncline.store.aws import Names
from syncline.store.setup import create_storage
from syncline.store.store import Store
from syncline_tools.aws import EmbeddedAws
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import FakeKingdee
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.fakes.wangdiantong import FakeWangdiantong

CHECKOUT = Path(__file__).parents[2]


class World(ExitStack):
    """The connections are `qiqiao`, `shop`, `erp` and `wms`. The shipped hooks are in place."""

    def __init__(self, root, clock=None):
        super().__init__()
        self.root, self.config = root, root / "layers/config"
        self.clock = clock or ManualClock()
        self.parallel = True
        self.secrets = {}
        self.aws = self.enter_context(EmbeddedAws(self.clock))
        self.qiqiao = self.enter_context(FakeQiqiao(self.clock))
        self.shop = self.enter_context(FakeShop(self.clock))
        self.erp = self.enter_context(FakeKingdee(self.clock))
        self.wms = self.enter_context(FakeWangdiantong(self.clock))
        self.store = Store(Names(), self.clock, self.aws.url)
        create_storage(CHECKOUT / "template.yaml", self.store.names, self.store.aws)
        self.connections = {
            name: getattr(self, name).connection | {"rate": 1000}
            for name in ("qiqiao", "shop", "erp", "wms")
        }
        self.connect("qiqiao")
        shutil.copytree(CHECKOUT / "hooks", root / "hooks")

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text), encoding="utf-8")

    def connect(self, name, **settings):
        self.connections[name] = self.connections.get(name, {}) | settings
        self.write("layers/config/connections.yaml", yaml.safe_dump(self.connections))

    def strategy(self, name, settings):
        """`settings` is YAML text, or a dict."""
        if isinstance(settings, dict):
            settings = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, width=999)
        self.write(f"layers/config/strategies/{name}.yaml", settings)

    def hook(self, name, point, body):
        """A hook class whose methods are `body`."""
        methods = textwrap.indent(textwrap.dedent(body), "    ")
        head = f"from syncline.hooks import {point}\n\nclass {name}({point}):\n"
        self.write(f"hooks/{name}.py", head + methods)

    def runtime(self):
        """From the files as they are now."""
        hooks = HookLibrary(self.root / "hooks")
        project = load_project(self.config, None, ConnectorRegistry(hooks))
        digest = config_digest(self.config)
        return Runtime(project, hooks, self.store, self.secrets, self.clock, digest, self.parallel)

    def context(self, strategy):
        runtime = self.runtime()
        return Run(runtime, runtime.project.strategy(strategy), "ops")

    def stage(self, stage, strategy, **options):
        """One stage by hand, a second later. Gives its summary."""
        self.clock.advance(1)
        return run_stage(self.runtime(), stage, strategy, Options(**options))

    def run(self, strategy):
        """Pull, generate and deliver. Gives deliver's summary."""
        pulled = self.stage("pull", self.runtime().project.strategy(strategy).mirror)
        assert pulled.outcome == "done", pulled.message
        self.stage("generate", strategy)
        return self.stage("deliver", strategy)

    def tick(self, seconds=60):
        """Let time pass, then run each stage for whatever is due. Gives the summaries."""
        self.clock.advance(seconds)
        entries, digest, summaries = read_timetable(self.config), config_digest(self.config), []
        for stage in SCHEDULED:
            for name in Scheduler(entries, self.store, digest, self.clock.now()).due(stage):
                summaries.append(run_stage(self.runtime(), stage, name, Options(by_hand=False)))
        return summaries

    def mirror(self, strategy, deleted=False):
        """Each live record's data by id, or each tombstone's."""
        records = self.store.mirror(strategy).walk()
        return {r.head.id: r.data for r in records if r.head.deleted == deleted}

    def feed(self, strategy):
        """For each id in the change feed, whether it is deleted."""
        return {c.id: c.deleted for c in self.store.mirror(strategy).changes(None, 10**9)}

    def jobs(self, strategy):
        """By number."""
        return {job.number or job.id: job for job in self.store.jobs(strategy).walk()}

    def progress(self, strategy):
        return self.store.states.progress(strategy)
