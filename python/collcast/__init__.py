"""Forecasts of the cost of MPI collectives.

Each function takes the options of the command of its name, with `_` for `-`, and returns what that
command prints with `--json`. Bad input raises `ValueError`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Union

from . import _core

__all__ = ["algorithms", "diagnose", "fit", "predict", "predict_many", "presets", "select", "spmv", "validate", "whatif"]
__version__ = _core.version


class Table(Protocol):
    """Rows in memory, such as a pandas DataFrame."""

    def to_csv(self, *, index: bool) -> str: ...


Reply = dict[str, Any]
Machine = Union[str, "os.PathLike[str]", Mapping[str, Any]]
"""A preset's name, a path, or the machine itself, as in the reply of `fit`."""
File = Union[str, "os.PathLike[str]", Mapping[str, str], Table]
"""A path, `{"name": ..., "text": ...}`, or a table with the columns of the CSV."""
Files = Union[File, list[File], tuple[File, ...]]


def _plain(value: Any) -> object:
    """What stands in JSON for a path, a table, NumPy's numbers and arrays, or a range."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_csv"):
        return {"name": type(value).__name__, "text": value.to_csv(index=False)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise ValueError(f"an option cannot be of type {type(value).__name__}")


def _to_json(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def _run(command: str, /, **options: object) -> Reply:
    return _core.run(command, _to_json(options))


def _listed(files: Files) -> object:
    is_one = isinstance(files, (str, os.PathLike, Mapping)) or hasattr(files, "to_csv")
    return [files] if is_one else files


def fit(files: Files, **options: object) -> Reply:
    """Fits a machine to timings. The other functions take the reply's `machine`."""
    return _run("fit", files=_listed(files), **options)


def predict(machine: Machine, **options: object) -> Reply:
    """Forecasts a `collective` by each algorithm, for one or many `ranks` and `bytes`."""
    return _run("predict", machine=machine, **options)


def predict_many(machine: Machine, requests: Iterable[Mapping[str, object]], **options: object) -> list[Reply]:
    """The reply of `predict` to each request, worked out on all cores. `options` apply to them all."""
    return _core.predict_many(_to_json({"machine": machine, "requests": [{**options, **request} for request in requests]}))


def validate(machine: Machine, files: Files, **options: object) -> Reply:
    """Compares a machine's forecasts with timings."""
    return _run("validate", machine=machine, files=_listed(files), **options)


def select(machine: Machine, **options: object) -> Reply:
    """Finds the fastest algorithms. The reply's `table` is the file that an MPI library loads."""
    return _run("select", machine=machine, **options)


def whatif(machine: Machine, profile: File, **options: object) -> Reply:
    """Says what tuning, offload or faster links would gain an application."""
    return _run("whatif", machine=machine, profile=profile, **options)


def diagnose(files: Files, **options: object) -> Reply:
    """Says of each timing in a benchmark's log whether it is slow, and why."""
    return _run("diagnose", files=_listed(files), **options)


def spmv(machine: Machine, matrix: File, **options: object) -> Reply:
    """Ranks the ways to run a sparse matrix-vector product on `nodes` of `cores_per_node`."""
    return _run("spmv", machine=machine, matrix=matrix, **options)


def algorithms(**options: object) -> Reply:
    """Lists the algorithms, with their names in each library."""
    return _run("algorithms", **options)


def presets() -> Reply:
    """Lists the built-in machines and reducing switches."""
    return _run("presets")
