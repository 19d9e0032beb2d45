"""Telling which run folders were trained with the same code of the user's."""

from collections import defaultdict
from collections.abc import Sequence

from rljax import user_code
from rljax.running.config import Config


def code_versions(
    folders: Sequence[tuple[str | None, Config]],
) -> list[dict[str, dict[str, str]]]:
    """For each folder's agent and environment, a setting `code` if its namesakes' code differs.

    Each folder comes with the name that its agent was given, if any.
    """
    found: list[dict[str, dict[str, str]]] = [{"agent": {}, "env": {}} for _ in folders]
    for part in "agent", "env":
        namesakes = defaultdict(list)
        for versions, (name, saved) in zip(found, folders, strict=True):
            title = saved["env_name"] if part == "env" else name or str(saved[part].get("class"))
            # Format 1 has no record, so there is nothing to set its folders apart by.
            if record := saved.get("code", {}).get(part):
                namesakes[title].append((versions, record))
        for members in namesakes.values():
            names = _version_names([record for _, record in members])
            for (versions, _), version in zip(members, names, strict=True):
                versions[part] = {"code": version} if len(set(names)) > 1 else {}
    return found


def _version_names(records: list[user_code.Record]) -> list[str]:
    """Records of one version can differ, as under two Pythons, so the first of them names it."""
    groups: dict[str, list[user_code.Record]] = {}
    names = []
    for record in records:
        alike = (
            name
            for name, group in groups.items()
            if not any(user_code.changes(other, record) for other in group)
        )
        name = next(alike, None) or user_code.summary(record)[:6]
        if record not in groups.setdefault(name, []):
            groups[name].append(record)
        names.append(name)
    return names
