"""The alarms function: tells the chat robots when a CloudWatch alarm starts or stops ringing.

It needs neither the schedule, the ops function, the hooks nor the strategies' files, since any of
those may be what broke.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any

from syncline.alerts.messages import Writer
from syncline.alerts.notifier import Notifier
from syncline.alerts.robots import post
from syncline.base.errors import ConfigError, SynclineError, UsageError
from syncline.base.exactjson import Json, get_path
from syncline.config.alerts import AlertsFile
from syncline.config.environments import read_environment
from syncline.domain.alerts import ALARM, Problem, RobotState
from syncline.handlers.deployment import current_deployment
from syncline.handlers.invocation import deadline_of, entry_point
from syncline.store.aws import StoreError

_RETRY_SECONDS = 60


@entry_point
def handler(event: Json, context: Any) -> Json:
    deployment, deadline = current_deployment(), deadline_of(context)
    problem, at, is_ringing = _read_event(event, deployment.stack)
    environment = read_environment(deployment.config_dir, deployment.environment)
    file, clock = AlertsFile(deployment.config_dir, environment), deployment.clock
    notifier = Notifier(file, deployment.secrets, deployment.store.robots, clock, environment.name)

    def observe(state: RobotState) -> None:
        state.see_alarm(problem, at, is_ringing=is_ringing)

    def is_told(name: str) -> bool:
        try:
            delivery = notifier.notify(name, observe)
        except (StoreError, ConfigError):  # The second is for a table that is missing.
            observe(state := RobotState())
            return _send_without_state(notifier, name, state)
        return not (delivery.is_busy or delivery.waiting)

    # The health check may not be running, so nothing else can be relied on to try again.
    waiting = list(file.entries)
    while waiting := [name for name in waiting if not is_told(name)]:
        if clock.now() + _RETRY_SECONDS > deadline:
            raise SynclineError(
                f"The robot {', '.join(waiting)} has not taken the alarm {problem.topic}. "
                "Lambda and the health check try again. Run `syncline alerts --test`."
            )
        clock.sleep(_RETRY_SECONDS)
    return {"alarm": problem.topic, "robots": list(file.entries)}


def _read_event(event: Json, stack: str) -> tuple[Problem, int, bool]:
    """The alarm, the time of its change, and whether it is now ringing."""
    name, state = get_path(event, "detail.alarmName"), get_path(event, "detail.state.value")
    if not isinstance(name, str) or not state or not get_path(event, "time"):
        raise UsageError("The alarms function takes only CloudWatch's alarm state change events.")
    topic = name.removeprefix(f"{stack}-")
    command = f"syncline --stack {stack} {'check' if 'errors' in topic else 'status'}"
    problem = Problem(f"{ALARM} {topic}", ALARM, topic, stack, command)
    return problem, int(datetime.fromisoformat(event["time"]).timestamp()), state == "ALARM"


def _send_without_state(notifier: Notifier, name: str, state: RobotState) -> bool:
    """The state table may be the cause of the alarm. A repeat is then better than silence."""
    now = notifier.clock.now()
    with suppress(SynclineError):
        if due := state.due(int(now)):
            robot = notifier.file.robot(name, notifier.secrets)
            post(robot, Writer(robot, notifier.environment).next(due, without_records=False), now)
            return True
    return False
