"""Keeping compiled programs, for when the code is traced again and comes out the same."""

import collections
import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from rljax._xla import fusing
from rljax._xla.arrays import as_numbers

_MOST_KEPT = 256
# How a program calls a Python function, such as `jax.pure_callback`'s. Its text does not say which.
CALLBACK = "@xla_ffi_python_"

_kept: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()
_lock = threading.Lock()


def once(
    traced: Any, lowered: Any, text: str, device: Any, options: dict[str, Any]
) -> Callable[[], Any]:
    """A function that compiles a program, unless an equal one has been compiled before."""
    if CALLBACK in text:
        return lambda: lowered.compile(options)
    digest = hashlib.sha256(text.encode())
    for constant in _constants(traced.jaxpr):
        digest.update(np.asarray(constant).tobytes())
    key = digest.digest(), lowered.in_tree, lowered.out_tree, device, frozenset(options.items())

    def compile_program() -> Any:
        with _lock:
            program = _kept.pop(key, None)
        program = program or lowered.compile(options)
        with _lock:
            _kept[key] = program
            if len(_kept) > _MOST_KEPT:
                _kept.popitem(last=False)
        return program

    return compile_program


def _constants(jaxpr: Any) -> Iterator[Any]:
    """The arrays that a program has closed over. Its text holds only the smallest."""
    from jax.extend.core import Literal

    for program in fusing.nested(jaxpr):
        operands = [*(x for equation in program.eqns for x in equation.invars), *program.outvars]
        literals = [x.val for x in operands if isinstance(x, Literal) and np.ndim(x.val)]
        yield from map(as_numbers, [*program.consts, *literals])
