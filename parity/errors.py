"""The ways in which a check can fail to run."""


class ReferenceUnavailableError(RuntimeError):
    """The reference gave no answer: R is missing, crashed or timed out, or a recording is absent or stale.

    Such a check is incomplete, and never a pass.
    """
