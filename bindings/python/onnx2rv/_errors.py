"""What goes wrong, in the command line's words."""

from typing import Any

Report = dict[str, Any]


class Error(Exception):
    """A problem with the model, the data or a tool. `report` is what the command would print with --json."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report or {"error": message}


class UsageError(Error):
    """Options that make no sense, whatever the files hold."""


class RunFailed(Error):
    """The model returned an error, such as for an index out of range."""

    @property
    def status(self) -> int:
        """-1 for an index or a length out of range, -2 for an invalid branch, -3 for a core whose VLEN is too small."""
        return int(self.report["status"])


class InternalError(Error):
    """A bug in onnx2rv."""


class RunWarning(RuntimeWarning):
    """The run ended, but its outputs may be wrong, as when an input lay far outside its calibrated range."""
