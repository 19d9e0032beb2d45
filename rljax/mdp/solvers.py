"""The settings of dynamic programming, for `experiments.dp`. A solver does not train."""

from typing import Any

from jax import Array

from rljax import keys
from rljax._xla.arrays import take
from rljax.errors import InputError
from rljax.mdp import dp
from rljax.mdp.table import Table
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.types import Actor, Context, Environment


class Solver(Actor):
    """Works its values out from the table, and acts only to be evaluated."""

    gamma: float = setting(0.99, "The discount factor.", UNIT)
    tolerance: float = setting(
        dp.TOLERANCE,
        "The change at which a state is settled, as a share of its value.",
        NON_NEGATIVE,
    )
    max_sweeps: int = setting(dp.MAX_SWEEPS, "Sweeps after which it gives up.", POSITIVE)

    def check(self, env: Environment) -> None:
        """Refuses an environment without a table."""
        if not isinstance(getattr(env, "table", None), Table):
            raise InputError(
                f"dynamic programming needs a finite MDP, and {type(env).__name__} is not one"
            )

    def solve(self, table: Table) -> dp.Solution:
        """Runs the algorithm."""
        raise NotImplementedError

    def act(
        self, key: Array, context: Context, params: dp.Solution, memory: None, obs: Array
    ) -> tuple[Array, None]:
        """Follows the solution's policy."""
        return keys.draw(key, take(params.policy, obs)), None

    def q_table(self, env: Environment, params: dp.Solution) -> Any:
        """The action values, in double precision."""
        return params.q


class ValueIteration(Solver):
    """Value iteration: repeats the Bellman optimality backup."""

    def solve(self, table: Table) -> dp.Solution:
        """Finds the optimal values."""
        return dp.value_iteration(table, self.gamma, self.tolerance, self.max_sweeps)


class PolicyIteration(Solver):
    """Policy iteration: evaluates a policy and makes it greedy, in turn."""

    def solve(self, table: Table) -> dp.Solution:
        """Finds the optimal values."""
        return dp.policy_iteration(table, self.gamma, self.tolerance, self.max_sweeps)


class PolicyEvaluation(Solver):
    """Policy evaluation: the values of picking any allowed action at random."""

    def solve(self, table: Table) -> dp.Solution:
        """Finds the uniform policy's values."""
        return dp.policy_evaluation(table, None, self.gamma, self.tolerance, self.max_sweeps)
