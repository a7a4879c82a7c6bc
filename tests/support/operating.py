"""Commands as an operator gives them, followed to their end."""

from syncline.base import exactjson
from syncline.commands import Result, execute, follow
from syncline.stages.run import Options


def pages(world, command, strategy=None, *, seconds=float("inf"), **arguments):
    """Each call has `seconds` until its deadline, and its result goes through JSON."""
    runtime = world.runtime()

    def send(event):
        result = execute(runtime, event, Options(deadline=world.clock.now() + seconds))
        return Result.from_json(exactjson.copy(result.as_json()))

    world.clock.advance(1)
    event = {"command": command} | ({"strategy": strategy} if strategy else {}) | arguments
    return list(follow(send, event))


def ask(world, command, strategy=None, **arguments):
    """All of a command's pages as one result."""
    results = pages(world, command, strategy, **arguments)
    return Result(
        [row for result in results for row in result.rows],
        "\n".join(result.message for result in results if result.message),
        max(result.exit_status for result in results),
    )


def writes(world):
    """How many calls have changed a table or the bucket."""
    changing = ("PutItem", "DeleteItem", "UpdateItem", "BatchWriteItem", "PUT")
    kinds = [call.headers.get("x-amz-target", call.method) for call in world.aws.calls]
    return sum(kind.endswith(changing) for kind in kinds)


def add_orders(world, count):
    form = world.qiqiao.form("orders")
    return [form.add({"no": f"SO-{n}", "total": n}) for n in range(count)]
