"""Short names that tell runs apart by as few of their settings as possible."""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from rljax.running.describe import label


class Label(NamedTuple):
    """An agent or an environment, with the settings that set it apart from its namesakes."""

    name: str
    settings: tuple[tuple[str, Any], ...] = ()  # A value is a number or a text.
    unspoken: frozenset[str] = frozenset()  # Those of them that go without saying.

    def __str__(self) -> str:
        shown = (f"{name}={value}" for name, value in self.settings if name not in self.unspoken)
        return f"{self.name} {', '.join(shown)}".strip()

    def without(self, name: str) -> Label:
        """The label that all values of one setting share."""
        return self._replace(
            settings=tuple(pair for pair in self.settings if pair[0] != name),
            unspoken=self.unspoken - {name},
        )


class Described(NamedTuple):
    """What a run folder says of one variant's agent or environment."""

    name: str
    settings: Mapping[str, Any]
    swept: Collection[str]
    defaults: Mapping[str, Any]


def label_all(things: Sequence[Described], contexts: Sequence[Hashable]) -> list[Label]:
    """Labels that differ wherever two things of one name differ within one context.

    An agent's context is its environment, so that presets which differ from one environment to
    the next leave it one agent.
    """
    members = defaultdict(list)
    for thing, context in zip(things, contexts, strict=True):
        members[thing.name].append((thing, context))
    telling = {name: _telling_settings(group) for name, group in members.items()}
    swept = {
        name: {s for thing, _ in group for s in thing.swept} for name, group in members.items()
    }

    def label_one(thing: Described) -> Label:
        values = {name: thing.settings.get(name) for name in telling[thing.name]}
        usual = (name for name, value in values.items() if value == thing.defaults.get(name, ...))
        pairs = tuple((name.rstrip("_"), _shown(value)) for name, value in values.items())
        return Label(
            thing.name, pairs, frozenset(n.rstrip("_") for n in {*usual} - swept[thing.name])
        )

    return list(map(label_one, things))


def left_out(things: Sequence[Described], labels: Sequence[Label]) -> list[str]:
    """Notes on the settings that vary among namesakes, and that their labels do not show."""
    members = defaultdict(list)
    for thing in things:
        members[thing.name].append(thing)
    notes = []
    for name, found in {found.name: found for found in labels}.items():
        if rest := [
            s for s in _varying(members[name]) if s.rstrip("_") not in dict(found.settings)
        ]:
            notes.append(f"Runs of {name} also differ in {', '.join(rest)}.")
    return notes


def _varying(things: list[Described]) -> dict[str, list[str]]:
    """Each thing's value as text, for the settings in which any two differ."""
    names = dict.fromkeys(name for thing in things for name in thing.settings)
    columns = {name: [json.dumps(thing.settings.get(name)) for thing in things] for name in names}
    return {name: column for name, column in columns.items() if len(set(column)) > 1}


def _telling_settings(group: list[tuple[Described, Hashable]]) -> list[str]:
    """Picks greedily. A choice of algorithm beats the numbers that its preset brings along."""
    columns = _varying([thing for thing, _ in group])
    swept = {name for thing, _ in group for name in thing.swept}
    keys: list[Any] = [context for _, context in group]

    def merit(name: str) -> tuple[Any, ...]:
        gain = len(set(zip(keys, columns[name], strict=True))) - len(set(keys))
        value = group[0][0].settings.get(name)
        is_choice = isinstance(value, str), isinstance(value, bool)
        return gain > 0, name in swept, gain, -len(set(columns[name])), *is_choice

    chosen = []
    while columns and merit(best := max(columns, key=merit))[0]:
        keys = list(zip(keys, columns.pop(best), strict=True))
        chosen.append(best)
    return chosen


def _shown(value: Any) -> Any:
    return value if type(value) in (int, float) else label(value)
