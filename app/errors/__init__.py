"""Why the service refuses a call whose input is well formed.

`faults.py` words what is wrong with input that is not, and `problems.py` gives both their statuses.
"""

from solvers.errors import ExplainedError


class Refusal(ExplainedError):
    """`field` is a dotted path into the request, a parameter or a header; empty for none."""


class Unauthorized(Refusal):
    """A key or token is missing or wrong."""


class Forbidden(Refusal):
    """The caller is known, and may not do this."""


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    """The call contradicts what is stored."""


class TooLarge(Refusal):
    """The body is over the limit."""


class OverCap(Refusal):
    """A solve was stopped at its cap on time or memory."""


class Busy(Refusal):
    """A queue is full. The same call may succeed later."""


class Unavailable(Refusal):
    """The service is stopping, or cannot reach its database."""
