"""Kingdee's WebAPI services, and how each takes its arguments, as in the vendor's SDK."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Service:
    name: str
    # Where the form is named: as `formid` beside `data`, as `FormId` inside it, or nowhere.
    form: Literal["beside", "inside", None] = "beside"
    reads: bool = False
    repeatable: bool = False  # a second call changes nothing more


_SERVICES = [
    Service("View", reads=True),
    Service("GetSysReportData", reads=True),
    Service("ExecuteBillQuery", "inside", reads=True),
    Service("BillQuery", "inside", reads=True),
    Service("QueryBusinessInfo", "inside", reads=True),
    Service("QueryGroupInfo", "inside", reads=True),
    Service("AttachmentDownLoad", None, reads=True),
    Service("Save"),
    Service("BatchSave"),
    Service("Draft"),
    Service("Push"),
    Service("FlexSave"),
    Service("GroupSave"),
    Service("Disassembly"),
    Service("Submit", repeatable=True),
    Service("Audit", repeatable=True),
    Service("UnAudit", repeatable=True),
    Service("Delete", repeatable=True),
    Service("CancelAssign", repeatable=True),
    Service("Allocate", repeatable=True),
    Service("CancelAllocate", repeatable=True),
    Service("WorkflowAudit", "inside"),
    Service("AttachmentUpload", "inside"),
    Service("GroupDelete", "inside"),
    Service("SwitchOrg", None),
    Service("SendMsg", None),
]
# By name in lower case. Any other operation goes through ExcuteOperation.
SERVICES = {service.name.lower(): service for service in _SERVICES}
# `Status` is syncline's own.
READS = {"status"} | {name for name, service in SERVICES.items() if service.reads}
