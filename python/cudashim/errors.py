"""The one error type for mistakes that a user can mend."""


class UserError(Exception):
    """Shown as one message, without a traceback."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status  # That the command exits with.
