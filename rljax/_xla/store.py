"""Keeping what tracing has found on disk, so that a repeated command does not trace at all.

JAX's own cache needs a program's text, and so saves only the compiling. This one is keyed by the
source instead, so it is safe only for a process that runs no code but rljax's own.
"""

import contextlib
import hashlib
import importlib.metadata
import io
import os
import pickle
import platform
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rljax._xla import reuse
from rljax._xla.fallback import fast_path

_LIBRARIES = "jax", "jaxlib", "flax", "optax", "chex", "numpy"
_KNOWN_CODE = {"rljax", *_LIBRARIES, *sys.stdlib_module_names}
_sources: list[bytes] = []  # The digest of all that a program depends on, while it is in use.


@contextlib.contextmanager
def in_use(files: Iterable[Path]) -> Iterator[None]:
    """Uses the store, given every file of source that can run."""
    versions = list(map(importlib.metadata.version, _LIBRARIES))
    switches = sorted(x for x in os.environ.items() if x[0].startswith(("XLA_", "JAX_")))
    machine = platform.python_version(), np.show_config("dicts")["SIMD Extensions"]
    digest = hashlib.sha256(repr((versions, switches, machine, jax.config.values)).encode())
    for path in files:
        digest.update(path.read_bytes())
    _sources.append(digest.digest())
    try:
        yield
    finally:
        _sources.pop()


def remembered[T](key: Any, make: Callable[[], T], device: Any = None) -> T:
    """`make()`, or what that gave before for an equal key. With a `device`, it gives programs."""
    if not _sources or (cache := _cache()) is None:
        return make()
    try:
        place = device and (device.device_kind, device.id, device.client.platform_version)
        name = "rljax-" + hashlib.sha256(_sources[-1] + _pickled((key, place))).hexdigest()
    except TypeError, AttributeError, pickle.PicklingError:  # As for a Gymnasium environment.
        return make()
    # Whatever is wrong with a file or with saving one, tracing again is always right.
    with contextlib.suppress(Exception):
        if (data := cache.get(name)) is not None:
            return _loaded(pickle.loads(data), device)
    with _without_jaxs_cache():
        made = make()
    with contextlib.suppress(Exception):
        cache.put(name, pickle.dumps(_saved(made, device)))
    return made


class _KnownCodePickler(pickle.Pickler):
    """A class or a function is pickled as its name, which says nothing of its code."""

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, type | types.FunctionType)
        if is_code and value.__module__.partition(".")[0] not in _KNOWN_CODE:
            raise pickle.PicklingError(f"{value.__module__} may have changed")
        return NotImplemented


def _pickled(key: Any) -> bytes:
    _KnownCodePickler(file := io.BytesIO()).dump(key)
    return file.getvalue()


@contextlib.contextmanager
def _without_jaxs_cache() -> Iterator[None]:
    """A program that was read from a file lacks its machine code when it is saved again."""
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    try:
        jax.config.update("jax_enable_compilation_cache", False)
        reset_cache()
        yield
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
        reset_cache()


def _cache() -> Any:
    """JAX's own folder of compiled programs, which has a limit on its size."""
    with fast_path():
        from jax._src.compilation_cache import _get_cache
        from jax.experimental.compilation_cache.compilation_cache import reset_cache  # noqa: F401

        is_on = jax.config.values["jax_enable_compilation_cache"]
        return _get_cache(jax.devices()[0].client) if is_on else None
    return None


def _saved(value: Any, device: Any) -> Any:
    from jax.experimental.serialize_executable import serialize

    if device and any(reuse.CALLBACK in program.as_text() for program in value):
        raise ValueError("a callback does not outlive its process")
    return list(map(serialize, value)) if device else value


def _loaded(value: Any, device: Any) -> Any:
    from jax.experimental.serialize_executable import deserialize_and_load

    if not device:
        return value
    place = {"backend": device.client, "execution_devices": [device]}
    return [_Program(deserialize_and_load(*x, **place)) for x in value]


class _Program:
    """A loaded program. Its copy of a static field, such as an MDP, equals no other object."""

    def __init__(self, compiled: Any) -> None:
        self._compiled, self.memory_analysis = compiled, compiled.memory_analysis

    def __call__(self, *args: Any) -> Any:
        return self._compiled(*self._compiled.in_tree.unflatten(jax.tree.leaves(args))[0])
