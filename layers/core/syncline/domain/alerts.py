"""What one robot has been told, and what it is still to be told. It is stored as it is here."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from syncline.domain.progress import Leased

REMIND_AFTER = 86400
# CloudWatch reports only changes. If an alarm's end is missed, its reminders stop after this time.
ALARMS_KEPT = 7 * 86400
ALARM = "alarm"
ROBOT = "robot"


@dataclass(frozen=True)
class Problem:
    """One thing to tell people about: a cause of stuck jobs, another concern, or an alarm."""

    key: str  # the same for as long as it is the same problem
    kind: str  # a concern's kind, `ALARM` or `ROBOT`
    topic: str  # which of its kind: `jobs`, the command that deals with it, or an alarm's name
    subject: str  # the name of the strategy, robot or stack
    command: str
    text: str = ""  # the cause of the jobs, or what `status` says
    error: str = ""  # the error behind it, as it was raised
    count: int = 0
    numbers: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    job_ids: list[str] = field(default_factory=list)  # a few, to see whether they are being retried


class Notice(StrEnum):
    """Why a problem is in a message. Messages list them in this order."""

    NEW = "new"
    MISSED = "missed"  # it began and ended before the robot could be told
    RECOVERED = "recovered"
    REMINDER = "reminder"


@dataclass
class Incident:
    problem: Problem
    began_at: int
    told_at: int | None = None
    ended_at: int | None = None
    is_dormant: bool = False  # it is not seen now, and it is not known to have ended

    def notice(self, now: int) -> Notice | None:
        if self.ended_at is not None:
            return Notice.MISSED if self.told_at is None else Notice.RECOVERED
        if self.told_at is None:
            return Notice.NEW
        is_due = not self.is_dormant and now - self.told_at >= REMIND_AFTER
        return Notice.REMINDER if is_due else None


@dataclass(frozen=True)
class Message:
    id: str  # by which DingTalk drops a repeat
    text: str
    notices: dict[str, str] = field(default_factory=dict)  # by the problem's key


@dataclass
class RobotState(Leased):
    incidents: dict[str, Incident] = field(default_factory=dict)
    observed_at_ms: int = 0  # when the last health check that changed something began
    alarm_times: dict[str, int] = field(default_factory=dict)  # of each alarm's last change
    in_doubt: Message | None = None  # stored before it is sent, and until the robot answers
    sent_at: list[int] = field(default_factory=list)  # within the last minute
    quiet_until: int = 0
    error: str | None = None
    report_at: int = 0  # from when the error is a concern

    def due(self, now: int) -> list[tuple[Notice, Incident]]:
        notices = [(incident.notice(now), incident) for incident in self.incidents.values()]
        return [(kind, one) for kind in Notice for notice, one in notices if notice is kind]

    def see(self, problem: Problem, now: int, describe: Callable[[Problem], Problem]) -> None:
        """Note a present problem. `describe` reads its details, if a message will need them."""
        incident = self.incidents.setdefault(problem.key, Incident(problem, now))
        incident.ended_at, incident.is_dormant = None, False
        if incident.notice(now) or incident.problem.job_ids != problem.job_ids:
            incident.problem = describe(problem)

    def end_others(
        self, seen: Collection[str], now: int, may_persist: Callable[[Problem], bool]
    ) -> None:
        """End the problems that a health check no longer sees. Alarms end by their own events."""
        for key, incident in list(self.incidents.items()):
            if incident.problem.kind == ALARM:
                if incident.told_at and now - incident.began_at > ALARMS_KEPT:
                    del self.incidents[key]
            elif key not in seen and incident.ended_at is None:
                incident.is_dormant = may_persist(incident.problem)
                incident.ended_at = None if incident.is_dormant else now

    def forget(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            del self.incidents[key]

    def see_alarm(self, problem: Problem, at: int, *, is_ringing: bool) -> None:
        """Note an alarm's change. Its events can come twice, and out of order."""
        if at <= self.alarm_times.get(problem.key, 0):
            return
        self.alarm_times[problem.key] = at
        if is_ringing:
            self.incidents[problem.key] = Incident(problem, at)
        elif incident := self.incidents.get(problem.key):
            incident.ended_at = at

    def mark_told(self, message: Message, now: int) -> None:
        for key, notice in message.notices.items():
            if (incident := self.incidents.get(key)) is None:
                continue
            if notice in (Notice.NEW, Notice.REMINDER):
                incident.told_at = now
            elif incident.ended_at is None:  # It came back while its end was being sent.
                incident.told_at = None
            else:
                del self.incidents[key]
