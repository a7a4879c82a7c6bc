"""Follows a source that changes to or from a route which shows more rows, such as Qimen."""

from syncline.base.times import format_time
from syncline.domain.progress import ReadState
from syncline.stages.run import RunContext

_SKEW = 600  # The source's clock may be ahead of ours.


def follow_route(run: RunContext, new: str | None, state: ReadState) -> None:
    """Move the watermark back over the time that only the narrower route has read.

    `new` is the wider route that the source uses now, if any.
    """
    old, name = state.wider_route, run.strategy.name
    if old == new:
        return
    state.wider_route = new
    if new is None:
        state.wider_watermark, state.narrowed_at = state.watermark, int(run.clock.now()) + _SKEW
        run.log.warning(
            f"{name} no longer reads through {old}. The records that only {old} shows stay "
            "in the mirror, but new ones and changes do not arrive."
        )
        return
    state.narrowed_at = 0
    if state.watermark is not None:
        start = run.strategy.start_at or 0
        state.watermark = min(state.watermark, state.wider_watermark or start)
        run.log.warning(
            f"{name} now reads through {new}, which shows more records. Pulls begin again "
            f"at {format_time(state.watermark, run.strategy.zone)}."
            + " Repeat the `backfill --from` for older ones."
            * (state.earliest is not None)
        )
