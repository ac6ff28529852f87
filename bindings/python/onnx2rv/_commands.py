"""The commands that need no target."""

import os
from contextlib import closing

from . import _library
from ._arguments import Arguments, Model
from ._errors import Report


def compile(model: Model, output: str | os.PathLike[str], **options: object) -> Report:
    """Writes a firmware, a library, assembly or IR, as `onnx2rv compile` does, and returns its --json report."""
    with closing(Arguments()) as arguments:
        words = arguments.words_for({"output": output, **options})
        return _library.compile(arguments.path_of(model), words).logged().report


def inspect(model: Model, **options: object) -> Report:
    """What the model needs and costs, and the boards that it fits: the report of `onnx2rv inspect --json`."""
    with closing(Arguments()) as arguments:
        return _library.inspect(arguments.path_of(model), arguments.words_for(options)).logged().report
