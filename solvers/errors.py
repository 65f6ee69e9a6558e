"""The errors that solvers raise for input they cannot use."""


class ExplainedError(Exception):
    """It names a field, what is wrong with it, and what to do."""

    def __init__(self, field: str, problem: str, remedy: str) -> None:
        super().__init__(field, problem, remedy)
        self.field = field
        self.problem = problem
        self.remedy = remedy


class InputError(ExplainedError, ValueError):
    """Input that cannot be used. `field` is a dotted path into the request."""

    def __str__(self) -> str:
        return f"{self.field}: {self.problem} {self.remedy}"
