"""An MDP from NumPy's `.npz` format."""

from pathlib import Path

from rljax.errors import InputError
from rljax.mdp.forms import from_dense
from rljax.mdp.table import Table, from_outcomes
from rljax.system.files import read_arrays

MAX_BYTES = 2 * 10**9  # Of the arrays, unpacked.

# Each form's builder, the arrays that it needs, and those that it may have.
_DENSE = from_dense, ["transitions", "rewards"], ["allowed", "initial", "terminal"]
_SPARSE = (
    from_outcomes,
    ["state", "action", "next_state", "probability", "reward"],
    ["terminated", "initial", "terminal"],
)


def read_npz(path: str | Path) -> Table:
    """Reads arrays that are named as the arguments of `from_dense`, or of `from_outcomes`."""
    arrays = read_arrays(Path(path), MAX_BYTES)
    build, needed, optional = _SPARSE if "next_state" in arrays else _DENSE
    if not {*needed} <= arrays.keys() <= {*needed, *optional}:
        raise InputError(
            f"it holds {', '.join(arrays) or 'nothing'}, but needs {', '.join(needed)}, "
            f"and may also have only {', '.join(optional)}"
        )
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return build(**arrays)
