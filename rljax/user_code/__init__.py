"""A record of the user's code behind an agent or an environment, to notice when it has changed."""

from rljax.user_code.objects import lasting_attributes
from rljax.user_code.owners import is_users
from rljax.user_code.records import Record, changes, summary, without_varying
from rljax.user_code.walk import record

__all__ = [
    "Record",
    "changes",
    "is_users",
    "lasting_attributes",
    "record",
    "summary",
    "without_varying",
]
