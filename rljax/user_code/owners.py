"""Whose code something is: the user's, or a library's. Python and rljax count as libraries."""

import contextlib
import functools
import inspect
import json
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
    """Whether a file lies outside Python, rljax and the packages that were downloaded."""
    path = Path(os.path.realpath(name))
    homes = Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1]
    for site in (folder for folder in path.parents if folder.name.endswith("-packages")):
        package = path.relative_to(site).parts[0]
        return package != "rljax" and package in _installed_from_here(site)
    return not any(map(path.is_relative_to, homes))


@functools.cache
def _installed_from_here(site: Path) -> set[str]:
    """The packages and modules that `pip install .` has copied from a folder on this machine."""
    names: set[str] = set()
    for origin in site.glob("*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError, KeyError):
            if Path.from_uri(json.loads(origin.read_bytes())["url"]).is_dir():
                lines = origin.with_name("RECORD").read_text("utf-8").splitlines()
                names |= {line.partition(",")[0].partition("/")[0] for line in lines}
    return names


def library_of(thing: Any) -> str:
    """The name and version of the library that a function or an instance is from."""
    # A decorator's function takes on the `__module__` of what it wraps.
    module = (
        thing.__globals__.get("__name__") if inspect.isfunction(thing) else type(thing).__module__
    )
    package = str(module).partition(".")[0]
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
