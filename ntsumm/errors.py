"""The exceptions that are no fault of the program."""


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line that names the cause."""


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, and has saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number
