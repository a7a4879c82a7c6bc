"""The scenarios that the simulation and the kill sweep run. A new one needs only a line here."""

from tests.proofs.scenarios.batches import Batches, KingdeeBatches
from tests.proofs.scenarios.deletes import Cancellations, Deletes
from tests.proofs.scenarios.gather import Gather
from tests.proofs.scenarios.http_source import CappedSource, DateWindows
from tests.proofs.scenarios.orders import Orders
from tests.proofs.scenarios.qiqiao_target import QiqiaoTarget
from tests.proofs.scenarios.splits import Splits
from tests.proofs.scenarios.write_backs import WriteBacks

SCENARIOS = {
    "orders": Orders,
    "date_windows": DateWindows,
    "capped_source": CappedSource,
    "gather": Gather,
    "deletes": Deletes,
    "cancellations": Cancellations,
    "qiqiao_target": QiqiaoTarget,
    "write_backs": WriteBacks,
    "batches": Batches,
    "kingdee_batches": KingdeeBatches,
    "splits": Splits,
}
