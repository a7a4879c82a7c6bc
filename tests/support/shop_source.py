"""The strategy `goods`, which mirrors a list of the fake shop."""

DAY = 86400
NO_TOTAL = {"page": "pageNo", "size": "pageSize"}
BY_PAGE = NO_TOTAL | {"total": "total"}
BY_CURSOR = {"cursor": "cursor", "next": "next", "size": "limit"}


def window(written):
    """Both ends, written with this filter."""
    return {
        "from": f"{{{{ LAST_SYNC_TIME{written} }}}}",
        "to": f"{{{{ CURRENT_TIME{written} }}}}",
    }


def mirror_shop(world, hooks=None, timezone="Asia/Shanghai", **source):
    """A source key given as None is left out."""
    source = {
        "connection": "shop",
        "api": "GET /goods",
        "records": "data",
        "request": window("|datetime"),
        "modified": "modified",
        "paging": BY_PAGE,
    } | source
    source = {key: value for key, value in source.items() if value is not None}
    settings = {"type": "QUERY_ONLY", "schedule": "* * * * *", "timezone": timezone}
    world.strategy("goods", settings | {"source": source, "hooks": hooks or {}})


def add_rows(world, count, ago=DAY, apart=7):
    """Rows of which the newest is `ago` seconds old. Gives their ids."""
    ages = [ago + apart * n for n in reversed(range(count))]
    return [world.shop.add("goods", {"modified": world.shop.stamp(age)}) for age in ages]


def watermark(world):
    return world.progress("goods").read.watermark
