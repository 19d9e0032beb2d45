"""JSON descriptions of settings, exact enough to tell whether two runs were set up alike."""

import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from rljax import user_code
from rljax._xla.arrays import as_numbers
from rljax.settings import own_fields
from rljax.user_code.records import digest
from rljax.user_code.values import array_text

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
        return array_text(array) if array.ndim else array.item()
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
    name = getattr(value, "__qualname__", type(value).__name__)
    if inspect.isfunction(value) and value.__closure__ and not user_code.is_users(value):
        # optax.adam(1e-3) and optax.adam(1e-4) differ only in what their functions enclose.
        held = [inspect.getclosurevars(value).nonlocals, value.__defaults__, value.__kwdefaults__]
        text = json.dumps(inner(held), sort_keys=True)
        return f"{name} {'@' if ' @' in text else '#'}{digest(text)}"
    code = user_code.record({"value": value})
    return f"{name} @{user_code.summary(code)}" if code else name


def without_digests(described: Any, marks: str = "#@") -> Any:
    """A description in which functions and objects have only their names.

    After a name, `#` marks the digest of a library's function, and `@` that of the user's code.
    """
    if isinstance(described, list):
        return [without_digests(item, marks) for item in described]
    if isinstance(described, dict):
        return {name: without_digests(item, marks) for name, item in described.items()}
    found = isinstance(described, str) and re.fullmatch(
        rf"([\w.<>]+) [{marks}][0-9a-f]{{12}}", described
    )
    return found[1] if found else described


def label(value: Any) -> str:
    """A short text for one swept value."""
    described = describe(value)
    if isinstance(described, list) and all(isinstance(item, int) for item in described):
        return "x".join(map(str, described))
    if isinstance(described, list | dict):
        return f"{type(value).__name__} #{digest(json.dumps(described))}"
    return str(described)
