"""The one exception that users see."""


class SplatarError(Exception):
    """Bad input or settings. The message is one sentence that names the cause; the CLI prints it alone."""
