"""How a run can end, and where a resume time can come from."""

from enum import StrEnum


class Kind(StrEnum):
    """How a finished run is classified."""

    SUCCESS = "success"
    FAILURE = "failure"
    RATE_LIMIT = "rate_limit"
    SESSION_LIMIT = "session_limit"
    QUOTA_EXHAUSTED = "quota_exhausted"
    OVERLOADED = "overloaded"
    TIMEOUT = "timeout"
    OOM = "oom"

    @property
    def is_limit(self) -> bool:
        return self not in (Kind.SUCCESS, Kind.FAILURE)

    @property
    def holds_account(self) -> bool:
        """Whether other runs on the same account would meet this limit too."""
        return self.is_limit and self not in (Kind.TIMEOUT, Kind.OOM)

    @property
    def retryable(self) -> bool:
        """Whether a task may be resumed from this limit without a person."""
        return self.is_limit and self is not Kind.QUOTA_EXHAUSTED


class ResumeSource(StrEnum):
    """Who named the time at which a limit ends."""

    PROVIDER_RESET = "provider_reset"
    RETRY_AFTER = "retry_after"
    COOLDOWN_POLICY = "cooldown_policy"
    MANUAL = "manual"
