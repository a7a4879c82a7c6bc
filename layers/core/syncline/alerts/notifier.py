"""Sends each robot what is due to it: once, within its rate, and later if it fails now."""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from syncline.alerts.messages import Writer
from syncline.alerts.robots import VENDORS, Failure, RobotError, post
from syncline.base.clock import Clock
from syncline.base.errors import ConfigError
from syncline.base.logs import Log
from syncline.config.alerts import AlertsFile, RobotSpec
from syncline.domain.alerts import Message, RobotState
from syncline.store.alerts import RobotStates
from syncline.store.leases import Lease, LeaseBusyError

# Half of what the strictest robot allows, since other programs may use it too.
_MESSAGES_A_MINUTE = 10
_MINUTE = 61
_THROTTLING_TOLERATED = 15 * 60


@dataclass
class Delivery:
    """What became of one robot's messages."""

    robot: str
    sent: int = 0  # messages
    waiting: int = 0  # problems that it has still to be told about
    error: str | None = None
    is_busy: bool = False  # another process is sending to it


@dataclass(frozen=True)
class Notifier:
    file: AlertsFile
    secrets: Mapping[str, str]
    states: RobotStates
    clock: Clock
    environment: str | None

    def notify(
        self, name: str, observe: Callable[[RobotState], None], *, may_send: bool = True
    ) -> Delivery:
        """Let `observe` update the robot's state, then send what is due.

        Nothing is written if nothing has changed and nothing is due.
        """
        delivery, robot = Delivery(name), None
        try:
            robot = self.file.robot(name, self.secrets)
        except ConfigError as error:
            delivery.error = str(error)
        before = self.states.get_many([name])[name]
        observe(state := copy.deepcopy(before))
        state.observed_at_ms = before.observed_at_ms
        is_idle = not (state.in_doubt or state.due(self._now)) and state.error == delivery.error
        if state == before and is_idle:
            return delivery
        try:
            with self.states.lease(name) as lease:
                observe(state := lease.state)
                if robot is None:
                    state.error, state.report_at = delivery.error, self._now
                elif may_send:
                    self._send_due(robot, lease, delivery)
                delivery.error = state.error
        except LeaseBusyError:
            delivery.is_busy = True
        delivery.waiting = len(state.due(self._now))
        return delivery

    def test(self, name: str) -> Delivery:
        """Send a test message. It counts towards the rate, and its failure is not stored."""
        try:
            robot = self.file.robot(name, self.secrets)
            with self.states.lease(name) as lease:
                if not self._may_send(robot, lease.state):
                    wait = "The robot has had too many messages. Try again in a few minutes."
                    return Delivery(name, error=wait)
                self._post(robot, lease, Writer(robot, self.environment).test())
        except (ConfigError, RobotError, LeaseBusyError) as error:
            return Delivery(name, error=str(error))
        return Delivery(name, sent=1)

    @property
    def _now(self) -> int:
        return int(self.clock.now())

    def _send_due(self, robot: RobotSpec, lease: Lease[RobotState], delivery: Delivery) -> None:
        state, writer = lease.state, Writer(robot, self.environment)
        without_records = False
        while (due := state.due(self._now)) or state.in_doubt:
            if not self._may_send(robot, state):
                return
            was_in_doubt = state.in_doubt is not None
            message = state.in_doubt or writer.next(due, without_records=without_records)
            state.in_doubt = message
            try:
                self._post(robot, lease, message)
            except RobotError as error:
                is_filtered = error.failure is Failure.CONTENT
                if is_filtered or not (was_in_doubt or error.failure is Failure.IN_DOUBT):
                    state.in_doubt = None
                if not is_filtered or without_records:
                    self._note_failure(delivery.robot, state, error)
                    return
                without_records = True
            else:
                state.mark_told(message, self._now)
                state.in_doubt, state.error, without_records = None, None, False
                delivery.sent += 1
        state.error = None

    def _post(self, robot: RobotSpec, lease: Lease[RobotState], message: Message) -> None:
        vendor, state = VENDORS[robot.type], lease.state
        if state.sent_at and self.clock.now() <= state.sent_at[-1] + 1:
            self.clock.sleep(vendor.gap_seconds)
        state.sent_at.append(math.ceil(self.clock.now()))
        lease.save()  # with the message, and with the outcome of the one before it
        try:
            post(robot, message, self.clock.now())
        except RobotError as error:
            if error.failure is Failure.TOO_FAST:
                state.quiet_until = self._now + vendor.quiet_seconds + 1
            raise

    def _may_send(self, robot: RobotSpec, state: RobotState) -> bool:
        state.sent_at = [at for at in state.sent_at if at > self._now - _MINUTE]
        share = max(_MESSAGES_A_MINUTE // self._entries_for(robot), 1)
        return self._now >= state.quiet_until and len(state.sent_at) < share

    def _entries_for(self, robot: RobotSpec) -> int:
        """How many entries of the file name this robot, and so share its rate."""
        count = 0
        for name in self.file.entries:
            with suppress(ConfigError):
                count += self.file.robot(name, self.secrets).url == robot.url
        return count

    def _note_failure(self, name: str, state: RobotState, error: RobotError) -> None:
        # Feishu throttles everyone on the hour, which the next check gets past.
        report_at = self._now + _THROTTLING_TOLERATED * (error.failure is Failure.TOO_FAST)
        state.report_at = min(report_at, state.report_at) if state.error else report_at
        state.error = str(error)
        Log(robot=name).warning("A robot did not take a message. It is kept.", error=state.error)
