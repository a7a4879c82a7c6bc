"""`syncline demo`: a tour of the product, run through the real handlers against fake systems."""

import tempfile
from pathlib import Path

from syncline_tools.clock import ManualClock
from syncline_tools.demo import (
    batches,
    deliveries,
    incident,
    mirroring,
    named_systems,
    reporting,
    splits,
)
from syncline_tools.demo.scene import MismatchError, Scene
from syncline_tools.isolation import without_own_aws, write_stand_in
from syncline_tools.stack import FunctionError, LocalStack
from syncline_tools.starter import shipped_project
from syncline_tools.systems import Systems

_CHAPTERS = {
    "Full load": mirroring.full_load,
    "Scheduled increments": mirroring.increments,
    "The source limits calls": mirroring.throttling,
    "A consumer reads the mirror": mirroring.consumer,
    "Qiqiao orders to a REST shop": deliveries.orders,
    "Wangdiantong outbound orders to Kingdee": deliveries.outbound,
    "Jushuitan shipments to Kingdee": named_systems.shipments,
    "An approved DingTalk expense to Kingdee": named_systems.expense,
    "An assembly order": deliveries.assemblies,
    "An incident, and its chat alerts": incident.incident,
    "An order is split by warehouse": splits.by_warehouse,
    "A copy for BI, and a join": reporting.bi_copy,
    "Materials to Kingdee, in batches": batches.materials,
}


def main() -> int:
    return play(shipped_project())


def play(project: Path) -> int:
    """Run every chapter. Returns 1 as soon as a result differs from the fake systems' data."""
    print("syncline demo: the real handlers, on embedded AWS and fake systems, in simulated time")
    clock = ManualClock()
    with without_own_aws(), tempfile.TemporaryDirectory() as folder, Systems(clock) as systems:
        stand_in = Path(folder, "project")
        write_stand_in(project, stand_in, "test", systems.connections, systems.robots)
        with LocalStack(stand_in, clock, "test", systems.secrets, systems.variables) as stack:
            scene = Scene(clock, systems, stack)
            try:
                for number, (title, chapter) in enumerate(_CHAPTERS.items(), 1):
                    print(f"\n{number}. {title}")
                    chapter(scene)
            except (MismatchError, FunctionError) as error:
                print(f"\nThe demo failed. {error}")
                return 1
    print(f"\nAll {scene.checks} checks against the fake systems passed.")
    print("Next: `syncline init DIR` makes a project, and `syncline sandbox` runs it like this.")
    return 0
