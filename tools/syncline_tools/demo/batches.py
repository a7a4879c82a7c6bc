"""The demo's chapter in which materials go to Kingdee in batches, with one bad item."""

from syncline.base import exactjson
from syncline_tools.demo.scene import Scene

_MATERIALS, _BAD, _SIZE = 25, 17, 12
_STRATEGY = {
    "type": "SYNC",
    "schedule": "0 3 * * *",
    "source": {
        "connection": "qiqiao",
        "api": "GET /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "{{ env.CRM_APP_ID }}", "formModelId": "materials"},
        "number": "variables.code",
        "start": "2020-01-01",
    },
    "target": {
        "connection": "erp",
        "api": "BD_MATERIAL",
        "number": "FNumber",
        "then": ["submit", "audit"],
        "batch": {"size": _SIZE},
        "request": {
            "FNumber": "{{ record.variables.code }}",
            "FBaseUnitId": {"FNumber": "{{ record.variables.unit }}"},
        },
    },
}


def materials(scene: Scene) -> None:
    erp, source = scene.systems.erp, scene.systems.qiqiao.form("materials")
    erp.form("BD_MATERIAL").references = {"FBaseUnitId": {"Pcs"}}
    ids = [
        source.add({"code": f"M{n:03d}", "unit": "Box" if n == _BAD else "Pcs"})
        for n in range(_MATERIALS)
    ]
    strategies = scene.stack.project / "layers/config/strategies"
    (strategies / "materials.yaml").write_bytes(exactjson.dumps(_STRATEGY))
    scene.stack.reload()
    scene.clock.advance(1)
    scene.tell(f"{_MATERIALS} materials, with `batch: {{size: {_SIZE}}}`. One has an unknown unit")

    before = len(erp.operations)
    scene.stage("pull", strategy="materials")
    scene.stage("generate", strategy="materials")
    scene.invoke("deliver", "deliver", strategy="materials")
    calls = [erp.operations[before:].count(name) for name in ("BatchSave", "Submit", "Audit")]
    scene.expect("The calls to BatchSave, Submit and Audit", calls, [3, 3, 3])
    _compare(scene, [n for n in range(_MATERIALS) if n != _BAD])
    scene.tell(f"{_MATERIALS - 1} are audited after 3 calls each to BatchSave, Submit and Audit")
    jobs = scene.command("jobs", strategy="materials", state=None).rows
    refused = [job for job in jobs if job["state"] != "done"]
    scene.expect("The refused materials", [job["id"] for job in refused], [ids[_BAD]])
    scene.tell(f"{refused[0]['number']} is refused alone: {refused[0]['error']}")

    scene.clock.advance(60)
    source.edit(ids[_BAD], {"unit": "Pcs"})
    scene.command("run", strategy="materials")
    _compare(scene, list(range(_MATERIALS)))
    scene.tell("its unit is corrected, and the next run sends it")


def _compare(scene: Scene, serials: list[int]) -> None:
    documents = scene.systems.erp.form("BD_MATERIAL").documents
    found = sorted((one["FNumber"], one["FDocumentStatus"]) for one in documents)
    scene.expect("Kingdee's materials", found, [(f"M{n:03d}", "C") for n in serials])
