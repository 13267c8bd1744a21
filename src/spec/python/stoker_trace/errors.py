"""The ways in which a spec can be at fault."""


class SpecError(Exception):
    """Without a line, the place is taken from the traceback."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


class UntraceableError(SpecError):
    """Valid NumPy or PyTorch that the graph cannot express."""

    def __init__(self, what: str, way_round: str, line: int = 0) -> None:
        super().__init__(f"cannot trace {what}; {way_round}", line)
        self.what = f"cannot trace {what}"


class MismatchError(Exception):
    """The trace and the real library give different results."""


class MissingLibraryError(Exception):
    """This Python lacks a library that the spec's kind needs."""
