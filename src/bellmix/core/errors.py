"""The error that bad input raises."""


class InputError(ValueError):
    """Data, an option or a file that cannot be used. The message names the cause and the place."""
