"""Whose code something is: the user's, or a library's. Python and rljax count as libraries."""

import functools
import inspect
import os
import platform
import sys
import sysconfig
from pathlib import Path
from typing import Any

_IS_WRITTEN_IN_PYTHON = 1 << 9  # A class's flag: Py_TPFLAGS_HEAPTYPE.


def is_users(thing: Any) -> bool:
    """Whether the user wrote a function, a module, or a class or one of its bases."""
    if inspect.isfunction(thing):
        code, module = thing.__code__, thing.__globals__.get("__name__") or "__main__"
        if not code.co_filename.startswith("<"):
            return is_users_file(code.co_filename)
        # The methods of dataclasses and named tuples have no file either.
        is_generated = "__create_fn__" in code.co_qualname or module.startswith("namedtuple_")
        return not is_generated and _is_users_module(module)
    if inspect.ismodule(thing):
        return _is_users_module(thing.__name__, thing)
    return inspect.isclass(thing) and bool(users_classes(thing))


def users_classes(kind: type) -> list[type]:
    """Those of a class and its bases that the user wrote."""
    return [
        base
        for base in kind.__mro__
        if base.__flags__ & _IS_WRITTEN_IN_PYTHON
        # A class from a bare `exec` claims to be built in.
        and (base.__module__ == "builtins" or _is_users_module(str(base.__module__)))
    ]


@functools.cache
def is_users_file(name: str) -> bool:
    """Whether a file lies outside Python, rljax and the installed packages."""
    path = Path(os.path.realpath(name))
    homes = Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1]
    is_installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return not is_installed and not any(map(path.is_relative_to, homes))


def library_of(thing: Any) -> str:
    """The name and version of the library that a function, a class or an instance is from."""
    owner = thing if inspect.isfunction(thing) or inspect.isclass(thing) else type(thing)
    package = str(owner.__module__).partition(".")[0]
    if package in sys.stdlib_module_names:
        return f"Python {platform.python_version()}"
    return f"{package} {getattr(sys.modules.get(package), '__version__', '')}".strip()


def _is_users_module(name: str, module: Any = None) -> bool:
    package = name.partition(".")[0]
    for found in module, sys.modules.get(name), sys.modules.get(package):
        names = getattr(found, "__dict__", {})
        if place := names.get("__file__") or next(iter(names.get("__path__", ())), None):
            return name == "__main__" or is_users_file(place)
    return package not in sys.stdlib_module_names
