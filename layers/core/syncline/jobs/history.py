"""The steps in a job's history, which `trace` shows. They are stored as they are."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from syncline.base.exactjson import Json, JsonObject


class CallStep(TypedDict):
    """One call to the target: `find`, a write, or a step that follows a save."""

    at: int
    step: str
    run: str
    request: Json
    status: int | None
    response: Json
    outcome: str
    error: str | None


class HookStep(TypedDict):
    """A call that a hook made, or a line that it logged."""

    at: int
    step: Literal["invoke", "log"]
    hook: str
    api: NotRequired[str]
    request: NotRequired[Json]
    response: NotRequired[Json]
    message: NotRequired[str]
    fields: NotRequired[JsonObject]


class HookFailedStep(TypedDict):
    at: int
    step: Literal["hook failed"]
    error: str


DecisionName: TypeAlias = Literal[
    "adopted", "taken over", "missing", "kept", "exchanged", "duplicate", "hook replaced"
]


class DecisionStep(TypedDict):
    """Something that deliver decided about a document, with the reason."""

    at: int
    step: DecisionName
    message: str


History: TypeAlias = list[CallStep | HookStep | HookFailedStep | DecisionStep]
