"""Two strategies write into the Qiqiao records that they read, while people edit them too."""

from syncline.jobs.model import CLOSED
from tests.proofs.scenario import Document, Scenario
from tests.support import strategies

# For each field: when it is written, and with what. Each strategy is named for its field.
_WRITE_BACKS = {
    "phone": (
        "{{ ' ' in record.variables.phone }}",
        "{{ record.variables.phone|replace(' ', '') }}",
    ),
    "status": ("{{ record.variables.status == 'new' }}", "synced"),
}


def _corrected(value):
    return "synced" if value == "new" else value.replace(" ", "")


class WriteBacks(Scenario):
    """One strips the spaces from a phone number. The other sets the status `new` to `synced`."""

    mirrors = ("contacts",)

    def set_up(self):
        self.contacts = self.qiqiao.form("contacts")
        self._typed = {}  # for each record, what people typed last
        source = strategies.form_source("contacts", start="2026-01-01")
        self.strategy("contacts", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source})
        for field, (when, value) in _WRITE_BACKS.items():
            target = {
                "connection": "qiqiao",
                "api": "PUT /open/applications/{applicationId}/forms/{formModelId}",
                "id": "{{ record.id }}",
                "when": when,
                "request": {"applicationId": "crm", "formModelId": "contacts", field: value},
            }
            self.strategy(
                field, {"type": "SYNC", "source": {"mirror": "contacts"}, "target": target}
            )

    def script(self):
        self.add_first_records()
        retyped, reset = self._typed
        yield 60
        self._type(retyped, phone="139 0000")
        yield 60
        self._type(reset, status="new")
        yield 60

    def add_first_records(self):
        for _ in range(2):
            fields = {"phone": "138 0", "status": "new", "memo": ""}
            self._typed[self.contacts.add(fields, at=self.clock.now() - 500)] = fields

    def edit_source(self):
        choice = self.chance.choice
        # So few values that a person often types an earlier one again.
        field, values = choice(
            [
                ("phone", ["138 0", "138 1", "138 2", "1383"]),
                ("status", ["new", "new", "shipped"]),
                ("memo", ["a", "b"]),
            ]
        )
        self._type(choice(list(self._typed)), **{field: choice(values)})
        return f"type a {field}"

    def _type(self, key, **fields):
        self.contacts.edit(key, fields)
        self._typed[key] |= fields

    def expected_documents(self):
        for key, typed in self._typed.items():
            for field, value in typed.items():
                yield Document(field, key, key, _corrected(value))

    def target_documents(self):
        for key, held in self.contacts.variables().items():
            for field, value in held.items():
                yield Document(field, key, key, value, key)

    def step_violations(self, before, after):
        yield from super().step_violations(before, after)
        for written in set(after) - set(before):
            if written.content != _corrected(typed := self._typed[written.job][written.strategy]):
                yield f"a person's edit was overwritten: {typed!r} by {written}"

    def job_problems(self, document, job):
        if job and job.state not in CLOSED:
            yield f"the job of {document} is neither done nor skipped: {job}"
