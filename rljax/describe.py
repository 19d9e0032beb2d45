"""JSON descriptions of settings, exact enough to tell whether two runs were set up alike."""

import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from rljax.keys import as_numbers
from rljax.settings import own_fields

_MAX_DEPTH = 16  # Closures can refer to themselves.


def describe(value: Any, depth: int = 0) -> Any:
    """Turns a setting into JSON data that is the same in every process."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if depth > _MAX_DEPTH:
        return type(value).__name__
    inner = functools.partial(describe, depth=depth + 1)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(as_numbers(value))
        if array.ndim == 0:
            return array.item()
        return f"{array.dtype}{list(array.shape)} #{_digest(np.ascontiguousarray(array).data)}"
    if isinstance(value, tuple | list):
        return [inner(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        skipped = {"parent", "name"} if isinstance(value, nn.Module) else set()
        names = [field.name for field in own_fields(value) if field.name not in skipped]
        return {"class": type(value).__name__} | {n: inner(getattr(value, n)) for n in names}
    if hasattr(value, "get_params") and not isinstance(value, type):  # As scikit-learn's have.
        return {"class": type(value).__name__} | inner(value.get_params(deep=False))
    if isinstance(value, functools.partial):
        return {"function": inner(value.func), "args": inner(value.args)} | inner(value.keywords)
    if inspect.iscode(value):
        return [value.co_code.hex(), value.co_names, inner(value.co_consts)]
    name = getattr(value, "__qualname__", type(value).__name__)
    if inspect.isfunction(value) and (value.__closure__ or not _is_installed(value)):
        # optax.adam(1e-3) and optax.adam(1e-4) differ only in what their functions enclose, and a
        # user's function may have been edited.
        read = inspect.getclosurevars(value)
        held: list[Any] = [read.nonlocals, value.__defaults__, value.__kwdefaults__]
        held += [] if _is_installed(value) else [value.__code__, read.globals]
        return f"{name} #{_digest(json.dumps(inner(held), sort_keys=True).encode())}"
    return name


def _is_installed(function: Any) -> bool:
    return "-packages" in function.__code__.co_filename


def label(value: Any) -> str:
    """A short text for one swept value."""
    described = describe(value)
    if isinstance(described, list) and all(isinstance(item, int) for item in described):
        return "x".join(map(str, described))
    if isinstance(described, list | dict):
        return f"{type(value).__name__} #{_digest(json.dumps(described).encode())}"
    return str(described)


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
