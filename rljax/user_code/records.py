"""What a record is, and how two are compared."""

import hashlib
import json

# By its name, a short text for each function, class and value. Where a text only holds under some
# condition, such as one version of Python, there is one for each condition, the surest first.
# A value that varies while running has none.
type Record = dict[str, str | dict[str, str]]


def changes(before: Record, now: Record) -> dict[str, str]:
    """Words for each entry that differs, by its name.

    An entry that only one record has is no change. If the user added it, then whatever uses it has
    changed too. Otherwise it is a library's own.
    """
    found = {}
    for name in filter(before.__contains__, now):
        old, new = before[name], now[name]
        if isinstance(old, dict) and isinstance(new, dict):
            shared = [condition for condition in new if condition in old]
            if shared and old[shared[0]] != new[shared[0]]:
                found[name] = f"{name} has changed"
        elif old != new and {} not in (old, new):
            is_legible = all(isinstance(text, str) and "#" not in text for text in (old, new))
            found[name] = (
                f"{name} was {old}, and is now {new}" if is_legible else f"{name} has changed"
            )
    return found


def without_varying(record: Record, before: Record, after: Record) -> Record:
    """Blanks the entries that have changed between two moments of one run, or were blank."""
    varying = {*changes(before, after), *(name for name, text in before.items() if not text)}
    return {name: {} if name in varying else text for name, text in record.items()}


def summary(record: Record) -> str:
    """One short text for a whole record."""
    surest = (
        text if isinstance(text, str) else next(iter(text.values()), "") for text in record.values()
    )
    return digest(json.dumps([*zip(record, surest, strict=True)]))


def digest(data: str | bytes | memoryview) -> str:
    """Twelve hexadecimal digits that stand for any data."""
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:12]
