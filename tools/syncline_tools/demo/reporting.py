"""The demo's chapter in which two mirrors are copied into a database, which joins them."""

import sqlite3
from collections import Counter
from contextlib import closing

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline_tools.demo.scene import Scene

_TABLES = """
    CREATE TABLE customers (id TEXT PRIMARY KEY, name TEXT, credit TEXT);
    CREATE TABLE orders (id TEXT PRIMARY KEY, number TEXT, customer_id TEXT);
"""
_COLUMNS = {
    "customers": {"name": "客户名称", "credit": "信用额度"},
    "orders": {"number": "单号", "customer_id": "客户"},
}
_JOIN = """
    SELECT c.name, count(*) FROM orders o JOIN customers c ON c.id = o.customer_id
    GROUP BY c.name ORDER BY 2 DESC, 1
"""


def bi_copy(scene: Scene) -> None:
    config, systems = scene.stack.project / "layers/config", scene.systems
    file = scene.stack.project.with_name("bi.sqlite")
    connections = exactjson.loads((config / "connections.yaml").read_bytes())
    connections["bi"] = {"type": "sql", "dialect": "sqlite", "database": str(file)}
    (config / "connections.yaml").write_bytes(exactjson.dumps(connections))
    for table in _COLUMNS:
        (config / f"strategies/bi_{table}.yaml").write_bytes(exactjson.dumps(_strategy(table)))
    scene.stack.reload()

    with closing(sqlite3.connect(file)) as database:
        database.executescript(_TABLES)
        for table, form in (("customers", systems.customers), ("orders", systems.orders)):
            scene.command("probe", strategy=f"bi_{table}")
            scene.command("run", strategy=f"bi_{table}")
            rows = {key: rest for key, *rest in database.execute(f"SELECT * FROM {table}")}
            expected = {
                key: [str(fields[name]) for name in _COLUMNS[table].values()]
                for key, fields in form.variables().items()
            }
            scene.expect(f"The table {table}", rows, expected)
            scene.tell(f"{len(rows)} {table} are copied into an SQLite table")
        joined = database.execute(_JOIN).fetchall()

    customers = systems.customers.variables()
    buyers = (order["客户"] for order in systems.orders.variables().values())
    counts = Counter(customers[buyer]["客户名称"] for buyer in buyers if buyer in customers)
    scene.expect("The join", dict(joined), dict(counts))
    scene.tell("a join in the database counts the orders of each customer:")
    for name, count in joined[:3]:
        print(f"          | {count}  {name}")


def _strategy(table: str) -> JsonObject:
    columns = {name: f"{{{{ record.variables.{key} }}}}" for name, key in _COLUMNS[table].items()}
    request = {"id": "{{ record.id }}", **columns}
    target = {"connection": "bi", "api": table, "key": "id", "request": request}
    return {"type": "SYNC", "source": {"mirror": table}, "target": target}
