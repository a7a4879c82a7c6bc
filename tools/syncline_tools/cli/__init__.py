"""The `syncline` command. It turns its arguments into commands, and their results into text."""

import gc
import os
import time

# Start-up creates many objects and little garbage. Python's default is a collection every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> int:
    # Taken before the slow imports, so that a pull seldom has to wait for this second to end.
    asked_at = time.time()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        from syncline_tools.cli.program import run_process

        return run_process(asked_at)
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # Python then skips its last garbage collection as it exits.
