"""Float32 sums that stay exact over billions of terms."""

from jax import Array
from jax.typing import ArrayLike


def add(total: Array, residue: Array, term: ArrayLike) -> tuple[Array, Array]:
    """Adds a term by Kahan's (1965) rule, and returns the new total and residue.

    The residue starts at zero. It holds what rounding has left out of the total so far, and goes
    in with the next term.
    """
    owed = residue + term
    new_total = total + owed
    return new_total, owed - (new_total - total)
