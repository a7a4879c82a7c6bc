"""What each stage of a strategy remembers between runs. Times are epoch seconds."""

from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject


@dataclass
class Leased:
    """State that only the holder of its lease may change."""

    held_until: int = 0
    open: bool = False  # taken and not released: the holder is still running, or has died

    def is_held(self, now: float) -> bool:
        return self.held_until > now


@dataclass
class ReadState(Leased):
    source: JsonObject | None = None  # the binding
    generation: int = 0  # how often the mirror was started afresh
    dropping: bool = False  # a fresh start was begun and is not finished
    watermark: int | None = None
    earliest: int | None = None  # the earliest `backfill --from`
    loaded_at: int | None = None  # when the source was first read whole
    records: int = 0
    canonical_ids: bool = False  # no record is stored under an id such as 1.0
    journal: int = 0  # the last entry that names changed records
    # Ids that are being written and are not in the journal yet, and whether each was live before.
    pending: dict[str, bool] = field(default_factory=dict)
    pulled_at: int | None = None  # when the last pull began
    caught_up_at: int | None = None  # when the last complete pull began
    reconciled_at: int | None = None  # when the last run of a reconcile began
    reconcile_began_at: int | None = None  # when its first run began, if it took several
    reconcile_seconds: int = 0
    reconcile_turn: int = 0  # seconds that it needs between two pulls to make any progress
    unconfirmed: int = 0  # missing records that the last reconcile kept for lack of evidence
    unfinished: list[str] = field(default_factory=list)  # stages that met their deadline
    slowdown: int = 0  # throttled runs in a row
    held: str | None = None  # why the delete guard stopped the last reconcile
    unproved: dict[str, str] = field(default_factory=dict)  # by stage
    errors: dict[str, str] = field(default_factory=dict)  # of each stage's last run
    never_listed: bool = False  # every pull so far was empty, so the next begins at `start` again
    most_rows: int = 0  # in one query; a query with fewer has not met a cap
    longest_list: int = 0  # the same, but a later full read does not lower it
    result_cap: int | None = None  # the source was seen to list no more rows than this in a query
    clock_offset: int = 0  # the source's clock less ours, by its Date header
    late_by: int = 0  # how long after their own times rows were seen to appear
    late_at: int = 0  # when such a row was last seen
    late: str | None = None  # the concern about rows that only the last reconcile found
    early_by: int = 0  # how far in the future rows were seen to be stamped
    read_settings: str | None = None  # a digest of the settings that decide what pulls bring
    pulled_from: int = 0  # pulls with those settings should have brought every row since then
    wider_route: str | None = None  # the source's, at the last read
    wider_watermark: int | None = None  # how far pulls had got when that route was given up
    narrowed_at: int = 0  # when that was; older records may be hidden now
    row_version: int | None = None  # where the next pull begins, in a source read by version
    reconcile_interval: int | None = None  # the source's own default; 0 for no reconciles
    detail_settings: str | None = None  # the `read_settings` under which a detail call has worked
    refresh_condition: str | None = None  # the `refresh_while` for which the mirror was searched
    refresh_search: list[str] | None = None  # that condition and a cursor, during the search
    refreshed_to: str = ""  # the last id that an unfinished refresh has read
    read_at: int | None = None  # when the last read of any stage began
    complete_at: int | None = None  # when the last read began that covered everything at once
    # The journal entry before each of the last reads that changed records.
    read_starts: list[int] = field(default_factory=list)
    read_times: list[int] = field(default_factory=list)  # when each of those reads began
    # By stage, the entries that incomplete reads wrote: the one before, and the last if known.
    partial: dict[str, list[int]] = field(default_factory=dict)
    aside_changes: int = 0  # rises when rows are set aside, or no longer are
    # By each index's paths as JSON: the cursor from which its build continues, or None when done.
    indexes: dict[str, str | None] = field(default_factory=dict)


@dataclass
class GenerateState(Leased):
    source: JsonObject | None = None  # the binding: which mirror, and how its rows are gathered
    dropping: bool = False  # a fresh start was begun and is not finished
    cursor: int = 0  # the last journal entry built, or with `gather`, marked for building
    gathered: int = 0  # the last journal entry whose rows were put into their groups
    native_groups: bool = False  # no group was stored in format 1
    checked_start: int | None = None  # the `start` whose cut documents are known
    aside_changes: int = 0  # how many of `ReadState.aside_changes` have been followed
    incomplete: list[str] = field(default_factory=list)  # the groups with a row that is set aside
    extra_pull_at: int | None = None  # when generate itself last pulled
    # By topic that jobs wait on: the last feed entry followed, or the earliest time awaited.
    positions: dict[str, int] = field(default_factory=dict)
    recheck_requests: int = 0  # how many of `Control.recheck_requests` have been met
    has_rechecks: bool = False  # a change of settings has asked for rechecks
    settings: str = ""  # a fingerprint of the project when waiting jobs were last built
    selection: str = ""  # a fingerprint of `where` and `when` at that time
    walk_cursor: str | None = None  # how far the jobs are checked for a changed selection
    unannounced: bool = False  # the receipt feed may lack what the last run did
    ran_at: int | None = None
    unfinished: bool = False
    error: str | None = None


@dataclass
class DeliverState(Leased):
    target: JsonObject | None = None  # the binding
    unannounced: bool = False  # the receipt feed may lack what the last run did
    approved_until: int = 0  # epoch ms: updates queued by then have passed the guard
    held: str | None = None  # why the update guard holds
    slowdown: int = 0  # runs in a row that got nothing through
    ran_at: int | None = None
    error: str | None = None


@dataclass
class Control:
    """State that is changed without a lease."""

    paused: str | None = None  # why
    halted: bool = False  # paused by syncline itself, not by a person
    scheduled_since: int | None = None  # when a tick first saw the strategy, or it was resumed
    reconcile_requested_at: int | None = None  # by a reader that wrote and then lost its lease
    late_ids: list[str] | None = None  # what it wrote, and left for that reconcile to announce
    recheck_requests: int = 0  # rises when a command builds a job that waits for something
    receipts: int = 0  # the last entry of the receipt feed
    has_parts: bool = False  # it has jobs of `target.split`, which may have been removed since
    salt: str | None = None  # makes the placeholders for secrets in stored requests unguessable
    duplicate_of: str | None = None  # the strategy that it seems to be renamed or copied from
    renaming: list[str] | None = None  # the old and the new name, until `rename` has finished
    id_seed: str | None = None  # replaces its name in the ids that it chooses in a target


@dataclass(frozen=True)
class Progress:
    """All of one strategy's state, as it stood at one moment."""

    read: ReadState
    generate: GenerateState
    deliver: DeliverState
    control: Control
