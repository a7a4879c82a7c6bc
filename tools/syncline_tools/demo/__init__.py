"""`syncline demo`: the whole story, through the real handlers, on embedded AWS and fake systems."""

import tempfile
from pathlib import Path

from syncline_tools.clock import ManualClock
from syncline_tools.demo import deliveries, mirroring
from syncline_tools.demo.scene import Difference, Scene
from syncline_tools.isolation import without_own_aws, write_stand_in
from syncline_tools.stack import FunctionError, LocalStack
from syncline_tools.starter import shipped_project
from syncline_tools.systems import Systems

_CHAPTERS = {
    "Full load": mirroring.full_load,
    "Scheduled increments": mirroring.increments,
    "A throttled spell": mirroring.throttled_spell,
    "A consumer reads the mirror": mirroring.consumer,
    "Qiqiao orders to a REST shop": deliveries.orders,
    "Wangdiantong outbound orders to Kingdee": deliveries.outbound,
    "An assembly order": deliveries.assemblies,
}


def main() -> int:
    return play(shipped_project())


def play(project: Path) -> int:
    """Gives 1 as soon as anything differs from what the fake systems hold."""
    print("syncline demo: the real handlers, on embedded AWS and fake systems, in simulated time")
    clock = ManualClock()
    with without_own_aws(), tempfile.TemporaryDirectory() as folder, Systems(clock) as systems:
        stand_in = Path(folder, "project")
        write_stand_in(project, stand_in, "test", systems.connections)
        with LocalStack(stand_in, clock, "test", systems.secrets, systems.variables) as stack:
            scene = Scene(clock, systems, stack)
            try:
                for number, (title, chapter) in enumerate(_CHAPTERS.items(), 1):
                    print(f"\n{number}. {title}")
                    chapter(scene)
            except (Difference, FunctionError) as difference:
                print(f"\nThe demo failed. {difference}")
                return 1
    print(f"\nAll {scene.checks} checks against the fake systems passed.")
    print("Next: `syncline init DIR` makes a project, and `syncline sandbox` runs it like this.")
    return 0
