"""From Python's values to the command line's words, through temporary files where it takes only files."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np


class ModelProto(Protocol):
    """`onnx.ModelProto`, without the need for that package."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | ModelProto


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _remove_in(process: int, folder: str) -> None:
    # After a fork, the folder is the parent's.
    if os.getpid() == process:
        shutil.rmtree(folder, ignore_errors=True)


class Arguments:
    """The files last until `close`."""

    def __init__(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="onnx2rv-")
        self._remove = weakref.finalize(self, _remove_in, os.getpid(), self._folder)
        self._arrays = 0

    def close(self) -> None:
        self._remove()

    def path_of(self, model: Model) -> str:
        if isinstance(model, str | os.PathLike):
            return os.fspath(model)
        if not isinstance(model, bytes) and not hasattr(model, "SerializeToString"):
            raise TypeError(f"a model is a path, an onnx.ModelProto or its bytes, not {type(model).__name__}")
        path = Path(self._folder, "model.onnx")
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return str(path)

    def words_for(self, options: Mapping[str, object]) -> list[str]:
        words = []
        for keyword, value in options.items():
            option = "--" + keyword.replace("_", "-")
            if value is True:
                words.append(option)
            elif value is not None and value is not False:
                words += [f"{option}={text}" for text in self._texts_for(keyword, value)]
        return words

    def _texts_for(self, keyword: str, value: Any) -> list[str]:
        """One for each time that the option is given."""
        if isinstance(value, Mapping):
            return [f"{name}={self._text_for(keyword, item)}" for name, item in value.items()]
        if isinstance(value, list | tuple) and all(map(_is_path, value)) and keyword not in ("mean", "std"):
            return [os.fspath(item) for item in value]
        return [self._text_for(keyword, value)]

    def _text_for(self, keyword: str, value: Any) -> str:
        if _is_path(value):
            return str(os.fspath(value))
        if keyword in ("const", "calibrate", "self_test"):
            return self._file_of(value)
        separator = {"shape": "x", "dim": ".."}.get(keyword, ",")
        return separator.join(map(str, value)) if np.iterable(value) else str(value)

    def _file_of(self, values: Any) -> str:
        array = np.asarray(values)
        self._arrays += 1
        path = os.path.join(self._folder, f"array_{self._arrays}.npy")
        # A .npy file cannot name the types of ml_dtypes, and float32 holds them all.
        np.save(path, array.astype(np.float32) if array.dtype.isbuiltin == 2 else array)
        return path
