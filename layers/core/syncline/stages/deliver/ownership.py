"""One record owns a document, across all strategies that write to its system."""

from syncline.base.exactjson import Json
from syncline.jobs.model import ACTIVE, Job
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.run import Run
from syncline.store.claims import Owner


class Ownership:
    def __init__(self, run: Run, naming: DocumentKeys) -> None:
        self._run, self._naming = run, naming

    def of_key(self, key: Json) -> str:
        return self._naming.claim("key", key)

    def of_receipt(self, receipt: str) -> str:
        return self._naming.claim("receipt", receipt)

    def take(self, job: Job, claim: str) -> str | None:
        """Claim the name for this job. If another owns it, say which."""
        if self._run.target.adopts_own:
            return None
        holder: list[Job] = []

        def holds(owner: Owner) -> bool:
            stored = self._run.store.jobs(owner.strategy).get(owner.id)
            holder[:] = [stored.job] if stored else []
            # An active job may be between its claim and the write that records it.
            return any(claim in other.claims or other.state in ACTIVE for other in holder)

        owner = self._run.store.claims.take(claim, Owner(self._run.name, job.id), holds)
        if owner is None:
            return None
        number = f" ({holder[0].number})" if holder[0].number else ""
        return f"record {owner.id}{number} of {owner.strategy}"
