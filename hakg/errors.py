"""The error whose message is meant for the user."""


class HakgError(Exception):
    """Bad input or a model that misbehaves. The command line prints the message without a traceback."""
