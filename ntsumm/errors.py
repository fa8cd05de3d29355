"""The one exception that means "the input is wrong", as opposed to "the program is"."""


class UserError(ValueError):
    """A mistake that the user can mend. The message is one line that names the cause."""
