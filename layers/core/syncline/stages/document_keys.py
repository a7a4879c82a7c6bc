"""What a document is called in its target, and the fingerprints of how it is found and sent.

Jobs store all of these values, so the way they are computed is part of the stored format.
"""

from dataclasses import dataclass

from syncline.base.exactjson import Json, digest
from syncline.connectors.base import Target
from syncline.domain.sending import Document
from syncline.stages.run import Run
from syncline.stages.secret_placeholders import SecretPlaceholders
from syncline.templating import Renderer


@dataclass(frozen=True)
class DocumentKeys:
    placeholders: SecretPlaceholders
    renderer: Renderer  # gives placeholders for secrets
    target: Target  # made with that renderer, so that no stored key holds a secret
    find_config_hash: str
    send_config_hash: str

    def key(self, document: Document) -> Json:
        """What `find` asks for, or None if the target has no `find`."""
        return self.target.finder.key(document) if self.target.finder else None

    def key_digest(self, document: Document) -> str | None:
        key = self.key(document)
        return None if key is None else digest(key)

    def key_claim(self, key: Json) -> str | None:
        """The name under which a job owns a document's number."""
        return None if key is None else digest([self.target.scope, "key", key])

    def receipt_claim(self, receipt: str) -> str:
        """The name under which a job owns a document."""
        return digest([self.target.scope, "receipt", receipt])


def open_document_keys(run: Run, *, dry: bool = False) -> DocumentKeys:
    spec, placeholders = run.target_spec, run.placeholders(dry=dry)
    renderer = run.renderer.bind(secret=placeholders)
    hooks = run.runtime.hooks.digest(run.strategy.hooks.get("BeforeTargetInvoke", []))
    return DocumentKeys(
        placeholders,
        renderer,
        run.target_connector.target(run.id_seed, spec, renderer),
        find_config_hash=digest(spec.find_fingerprint()),
        send_config_hash=digest([hooks, spec.send_fingerprint()]),
    )
