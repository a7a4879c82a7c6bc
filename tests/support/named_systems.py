"""Adds a fake that only some tests need to a `World`."""

from syncline.base.errors import ConfigError


def add_system(world, name, fake_class, **switches):
    fake = world.enter_context(fake_class(world.clock, **switches))
    world.connect(name, **fake.connection)
    return fake


def problems_of(world, strategy):
    """What `check` says about this strategy."""
    world.strategy("checked", strategy)
    try:
        world.runtime()
    except ConfigError as error:
        return str(error)
    return ""


def states(world, strategy):
    return {name: job.state for name, job in world.jobs(strategy).items()}
