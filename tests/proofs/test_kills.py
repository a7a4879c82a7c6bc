"""A sample of each scenario's kill points. `make soak` tries them all."""

import pytest

from tests.proofs.scenarios import SCENARIOS
from tests.proofs.sweep import sweep

STEP = 17
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")

# Words that the calls of each script must contain, so that it covers what it is meant to.
COVERED = {
    "orders": [
        *("s3 PUT", "page=2", "/forms/customers/7", "shop POST", "shop PUT", "!blocked"),
        *(".Save.", ".Submit.", ".Audit.", ".UnAudit.", "task#orders", "notes#orders"),
    ],
    "date_windows": ["pageNo=2", "shop PUT", "shop DELETE"],
    "capped_source": ["pageNo=3", "shop PUT", "shop DELETE"],
    "gather": ["page=2", "/forms/rows/7", ".Audit.", ".UnAudit."],
    "deletes": ["shop PUT", "shop DELETE"],
    "cancellations": ["Cancel", "Uncancel"],
    "qiqiao_target": ["copies/query", "qiqiao PUT", "qiqiao DELETE", "/forms/rows/"],
    "write_backs": ["1390000", "synced"],
    "batches": ["shop POST", "shop PUT", "shop DELETE", "nos=SO-1%2CSO-2"],
    "kingdee_batches": [".BatchSave.", ".Audit.", ".UnAudit.", "Cancel", "FBillNo in ("],
    "splits": ["shop PUT", "shop DELETE", "!blocked", "group#orders", "number#customers"],
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_schedule_alone_recovers_from_a_kill(tmp_path, name):
    result = sweep(tmp_path, name, step=STEP)
    assert not result.failures, "\n".join(result.failures)
    assert result.kills >= 5
    text = "\n".join(
        f"{call} {call.request.target} {call.request.content[:2000]}" for call in result.calls
    )
    assert [word for word in COVERED[name] if word not in text] == []
