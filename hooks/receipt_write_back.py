from syncline.hooks import AfterTargetInvoke


class ReceiptWriteBack(AfterTargetInvoke):
    """Notes the target's id for a document on its mirrored record, as `resultId`.

    Each part of a split record has a note of its own, such as `resultId-CK1-1`.
    """

    def run(self) -> None:
        if not self.ok:
            return
        part = self.job.part
        name = f"resultId-{part['key']}-{part['index']}" if part else "resultId"
        self.adapter.data.update(self.job.ids[0], {name: self.job.receipt})
