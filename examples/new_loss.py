"""DQN with a loss of your own: python examples/new_loss.py --sweep=optimism=0.3,0.7."""

import jax.numpy as jnp
from jax import Array

import rljax
from experiments.dqn import PRESETS


class ExpectileDQN(rljax.agents.DQN):
    """DQN that weighs good surprises and bad ones differently. At 0.5, it is DQN."""

    optimism: float = rljax.setting(0.4, "The weight of a positive error.", rljax.settings.UNIT)

    def td_loss(
        self, q_tm1: Array, a_tm1: Array, r_t: Array, discount_t: Array, q_t: Array, selector: Array
    ) -> Array:
        """Each transition's loss."""
        error = rljax.losses.double_q_learning(q_tm1, a_tm1, r_t, discount_t, q_t, selector)
        return jnp.where(error > 0, self.optimism, 1 - self.optimism) * error**2


if __name__ == "__main__":
    rljax.cli.main(ExpectileDQN, PRESETS)
