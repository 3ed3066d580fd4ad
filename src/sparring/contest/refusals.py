"""Why a request is turned down. Each has its own HTTP status."""

from sparring.errors import InputError


class NotFound(InputError):
    pass


class Closed(InputError):
    """It came too late, or from a team that may no longer take part."""


class TooLarge(InputError):
    pass


class TooOften(InputError):
    def __init__(self, message: str, wait_seconds: float) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds
