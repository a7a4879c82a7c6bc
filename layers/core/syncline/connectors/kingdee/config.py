"""The settings of a Kingdee connection, source and target."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from syncline.config.connections import ApiConnection
from syncline.config.problems import Problem
from syncline.config.strategies import BatchSpec, SourceSpec, TargetSpec
from syncline.config.templates import SAMPLE_TIME, at_sample_time
from syncline.config.types import Secret, Several, Text
from syncline.templating import Renderer


class KingdeeConnection(ApiConnection):
    account_id: Text = Field(description="The data centre's id (账套).")
    user: Text = Field(description="The user that the application logs in as.")
    app_id: Text = Field(description="The third-party application's id.")
    app_secret: Secret = Field(description="Its secret, as {{ secret.X }}.")
    lcid: int = Field(2052, description="The language of replies; 2052 is Simplified Chinese.")
    login: Literal["app_secret", "sign", "sign_sha1"] = Field(
        "app_secret", description="LoginByAppSecret, or LoginBySign, which never sends the secret."
    )
    organisation: Text | None = Field(
        None, description="The number of the organisation to work in; by default the user's."
    )


class KingdeeSourceSpec(SourceSpec):
    time_advice = "Add FModifyDate and FCreateDate to `source.fields`."

    id: Text | None = Field(None, description="The path of a row's id; by default the system's.")
    fields: Several[Text] = Field([], description="The header's field keys.")
    lines: dict[str, Several[Text]] = Field({}, description="Field keys, by entity.")

    @property
    def sends_page_size(self) -> bool:
        return not self.lines  # With lines, Kingdee counts lines and not documents.

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        if not self.fields:
            yield ("fields",), "This key is required. List the field keys, as in [FID, FBillNo]."
        if str(SAMPLE_TIME) in at_sample_time(self.request.get("FilterString"), renderer):
            what = "This gives epoch seconds, but Kingdee takes date text. Add |datetime."
            yield ("request", "FilterString"), what


class KingdeeTargetSpec(TargetSpec):
    templates = TargetSpec.templates | {
        "options": {"env", "secret", "record"},
        "allocate_to": {"env"},
    }

    number: Text = Field(description="The form's number field, such as FBillNo.")
    id: Text | None = Field(None, description="The form's id field, if it is not FID.")
    then: Several[Literal["submit", "audit", "allocate"]] = Field(
        [], description="The steps after Save."
    )
    allocate_to: Several[Text] = Field(
        [], description="With the step allocate: the numbers of the organisations."
    )
    options: dict[str, Any] = Field({}, description="Sent beside the document.")
    batch: BatchSpec | None = Field(None, description="Save several documents in one call.")

    @property
    def names_organisation(self) -> bool:
        """Whether it writes base data whose number is unique only within an organisation."""
        return any(key.lower() in ("fuseorgid", "fcreateorgid") for key in self.request)

    def find_fingerprint(self) -> str:
        # Keys stored without the organisation are then worked out again, and not seen as changed.
        return super().find_fingerprint() + (" by organisation" if self.names_organisation else "")

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        if self.then != ["submit", "audit", "allocate"][: len(self.then)]:
            what = "Kingdee audits only after submit, and allocates only after audit."
            yield ("then",), f"{what} Write [submit, audit] or [submit, audit, allocate]."
        elif "allocate" in self.then and not self.allocate_to:
            yield ("then",), 'allocate needs organisations. Add allocate_to, as in ["101", "102"].'
        elif self.allocate_to and "allocate" not in self.then:
            yield ("allocate_to",), "No step uses this. Write then: [submit, audit, allocate]."
