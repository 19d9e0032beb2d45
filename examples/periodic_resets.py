"""DQN that starts its network afresh now and then: python examples/periodic_resets.py."""

import jax
from jax import Array

import rljax
from experiments.dqn import PRESETS
from rljax.parts.optimizers import make_optimizer
from rljax.parts.schedules import is_due
from rljax.settings import POSITIVE
from rljax.types import Context, Metrics, PyTree, Transition


class ResettingDQN(rljax.agents.DQN):
    """Forgets its weights but keeps its replay, from which it relearns (Nikishin et al., 2022)."""

    target_period = 100  # Values must grow back quickly after a reset.
    reset_period: int = rljax.setting(30_000, "Steps between resets.", POSITIVE)

    def update(
        self, key: Array, context: Context, state: PyTree, rollout: Transition
    ) -> tuple[PyTree, Metrics]:
        """DQN's update, and then any reset. The target network follows at its next copy."""
        update_key, reset_key = jax.random.split(key)
        state, metrics = super().update(update_key, context, state, rollout)

        def reset() -> tuple:
            weights = self.init_params(reset_key, context.env)["params"]
            return state.params | {"params": weights}, make_optimizer(self, context).init(weights)

        has_time_to_relearn = context.total_steps - context.steps >= self.reset_period
        resets = is_due(self.reset_period, self, context) & has_time_to_relearn
        params, opt_state = jax.lax.cond(resets, reset, lambda: (state.params, state.opt_state))
        return state._replace(params=params, opt_state=opt_state), metrics


if __name__ == "__main__":
    rljax.cli.main(ResettingDQN, PRESETS)
