"""Errors, sorted by what the caller does about them."""


class SynclineError(Exception):
    """An error that is shown as its message, which names the cause and the next step."""

    exit_status = 1


class UsageError(SynclineError):
    """The command or event is wrong. Nothing was changed."""

    exit_status = 2


class ConfigError(UsageError):
    """The project's files, environment or secrets are wrong. Nothing was changed."""


class TransientError(SynclineError):
    """A system gave no usable answer and changed nothing. Asking later may work."""


class ThrottledError(TransientError):
    """A system asked for fewer calls."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class AccessError(TransientError):
    """A system refused the login, the signature or the account's quota, whatever was asked."""


class UnansweredHookWriteError(TransientError):
    """A write by a `BeforeTargetInvoke` hook got no answer. The hook is run again later."""


class UnknownOutcomeError(SynclineError):
    """A hook's own write got no clear answer, and may have taken effect."""


class RejectedError(SynclineError):
    """A system understood the request and refused it."""


class LimitExceededError(SynclineError):
    """Input is past one of the limits in `syncline.base.limits`."""


class TemplateError(SynclineError):
    """A template cannot be compiled, or cannot be filled from the data it was given."""


class DependencyMissingError(SynclineError):
    """A document needs something that has not arrived."""


class HookError(SynclineError):
    """A user's hook raised or ran too long. The message holds its traceback."""


class DeadlineExceededError(SynclineError):
    """The next step would not end before the run's deadline, so it was not started."""
