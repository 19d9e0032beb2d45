"""absl flags generated from settings, and their `--help`."""

import codecs
import datetime
import re
import secrets
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from rljax.errors import InputError, unknown
from rljax.settings import Setting, settings_of
from rljax.system.files import user_path

HELP_FLAGS = {"-h", "--help", "-help", "--helpshort", "--helpfull"}
RUNS = Path("runs")
ENV_PARAM = Setting("env_param", None, list, doc="NAME=VALUE sets an environment's parameter.")


class Flags:
    """One script's flags, in titled sections. They stay out of absl's global registry."""

    def __init__(self) -> None:
        self._values = flags.FlagValues()
        self._sections: dict[str, list[Setting]] = {}
        self._settings: dict[str, Setting] = {}

    def define(self, title: str, cls: type, without: Collection[str] = ()) -> None:
        """Adds a flag for each field of a dataclass that text can spell and that has none yet."""
        for setting in settings_of(cls).values():
            if setting.kind is not None and setting.name not in (*self._settings, *without):
                self.add(title, setting)

    def add(self, title: str, setting: Setting) -> None:
        """Adds one flag. One of the kind `list` may be repeated, and gives its texts."""
        self._settings[setting.name] = setting
        self.mention(title, setting)
        definers: Any = {bool: flags.DEFINE_boolean, list: flags.DEFINE_multi_string}
        define = definers.get(setting.kind, flags.DEFINE_string)
        define(setting.name, None, setting.doc, flag_values=self._values)
        if setting.name.endswith("_"):  # Python's keywords are fine as flags: --lambda.
            flags.DEFINE_alias(setting.name[:-1], setting.name, flag_values=self._values)

    def mention(self, title: str, setting: Setting) -> None:
        """Lists a setting in the help."""
        self._sections.setdefault(title, []).append(setting)

    def parse(self, argv: Sequence[str]) -> dict[str, Any]:
        """Returns the flags that were given, each as its field's type."""
        given, leftover = self.parse_with_arguments(argv)
        if leftover:
            raise InputError(f"unexpected argument {leftover[0]!r}; flags are written --name=value")
        return given

    def answer_help(self, argv: Sequence[str], usage: str) -> None:
        """Prints the help and exits, if it is asked for."""
        if HELP_FLAGS.intersection(argv):
            print(usage, self.help({}), sep="\n")
            sys.exit(0)

    def parse_with_arguments(self, argv: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
        """Returns the flags that were given, and the other arguments."""
        try:
            flat = _expanded(arg for arg in argv[1:] if arg not in HELP_FLAGS)
            _, *leftover = self._values([argv[0], *flat])
        except flags.UnrecognizedFlagError as error:
            known = [f"--{name}" for name in self._values]
            raise unknown("flag", f"--{error.flagname}", known) from None
        except flags.Error as error:
            raise InputError(str(error).removeprefix("ERROR:: ")) from None
        given = {
            name: self._values[name].value for name in self._settings if self._values[name].present
        }
        return {
            name: self._settings[name].parse(value) if isinstance(value, str) else value
            for name, value in given.items()
        }, leftover

    def help(self, defaults: Mapping[str, Any]) -> str:
        """Lists every flag with its default, which `defaults` may replace."""
        width = min(100, max(60, shutil.get_terminal_size((100, 24)).columns))
        lines = []
        for title, entries in self._sections.items():
            lines += ["", f"{title}:"]
            for setting in entries:
                usage = _usage(setting, defaults.get(setting.name, setting.default)).ljust(31)
                choices = f" One of: {', '.join(setting.choices)}." if setting.choices else ""
                lines += textwrap.wrap(
                    setting.doc + choices,
                    width,
                    initial_indent=f"  {usage} ",
                    subsequent_indent=" " * 34,
                    break_on_hyphens=False,
                ) or [f"  {usage}"]
        return "\n".join(lines)


def _expanded(arguments: Iterable[str], within: tuple[Path, ...] = ()) -> Iterator[str]:
    """Puts each flagfile's lines in its place. absl would read a byte-order mark as text."""
    rest = iter(arguments)
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            yield from rest if argument == "--" else ()
            continue
        text = (value if equals else next(rest, "")).strip()
        if not text:
            raise InputError("--flagfile needs a file")
        if (path := user_path(text)).resolve() in within:
            raise InputError(f"the flagfile {path} includes itself")
        lines = (line.strip() for line in _read_flagfile(path).splitlines())
        kept = (line for line in lines if line and not line.startswith(("#", "//")))
        yield from _expanded(kept, (*within, path.resolve()))


def _read_flagfile(path: Path) -> str:
    try:
        data = path.read_bytes()
        # Windows PowerShell's `>` writes UTF-16.
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the flagfile {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"the flagfile {path} is not UTF-8 text; save it as that") from None


def _usage(setting: Setting, default: Any) -> str:
    if setting.kind is bool:
        return f"--[no]{setting.name}" + (" (on)" if default else "")
    if setting.kind is list:
        return f"--{setting.name}=NAME=…"
    if isinstance(default, tuple):
        default = ",".join(map(str, default))
    if not isinstance(default, str | int | float):
        default = "none" if default is None else type(default).__name__
    return f"--{setting.name.rstrip('_')}={default}"


def out_folder(text: str) -> Path:
    """Reads `--out`."""
    if not text:  # Most likely an unset shell variable.
        raise InputError("--out needs a folder")
    return user_path(text)


def new_folder(stem: str) -> Path:
    """A name under runs/. Its last part keeps jobs that start in the same second apart."""
    return RUNS / f"{stem}-{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def split_assignments(flag: str, texts: Sequence[str], name: str = r"[\w.]+") -> dict[str, str]:
    """Reads the `NAME=VALUE` texts of a repeatable flag."""
    assignments: dict[str, str] = {}
    for text in texts:
        match = re.fullmatch(rf"\s*({name})\s*=(.+)", text)
        if not match:
            raise InputError(f"--{flag} needs NAME=VALUE, not {text!r}")
        if match[1] in assignments:
            raise InputError(f"--{flag} has {match[1]} twice")
        assignments[match[1]] = match[2]
    return assignments
