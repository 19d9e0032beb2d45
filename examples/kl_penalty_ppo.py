"""PPO with another objective: python examples/kl_penalty_ppo.py --sweep=kl_weight=0.3,3."""

import jax.numpy as jnp
from jax import Array

import rljax
from experiments.ppo import PRESETS
from rljax import losses
from rljax.parts.actor_critic import Steps
from rljax.settings import NON_NEGATIVE
from rljax.types import Environment, Metrics, PyTree


class PenaltyPPO(rljax.agents.PPO):
    """PPO with a KL penalty in place of clipping (Schulman et al., 2017, equation 8)."""

    kl_weight: float = rljax.setting(3.0, "β: the cost of leaving the old policy.", NON_NEGATIVE)

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, batch: Steps
    ) -> tuple[Array, Metrics]:
        """The mean of −r Â + β KL(π_old, π), with the critic's error and the entropy bonus."""
        network = self.actor_critic(env)
        policy, value, _ = network.predict(params, batch.obs, batch.memory, batch.done)
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        ratio, advantage = jnp.exp(log_ratio), losses.standardize(batch.advantage)
        kl = (ratio - 1 - log_ratio).mean()  # An unbiased estimate, which is never negative.
        policy_loss = self.kl_weight * kl - (ratio * advantage).mean()
        value_loss, entropy = losses.l2_loss(value, batch.target).mean(), policy.entropy().mean()
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        return loss, {"value_loss": value_loss, "entropy": entropy, "kl": kl}

    def unused_settings(self) -> dict[str, str]:
        """Refuses the settings that only PPO's own loss reads."""
        unused = "clip_range", "value_clip_range", "normalize_advantages"
        return super().unused_settings() | dict.fromkeys(unused, "PPO's own loss")


if __name__ == "__main__":
    rljax.cli.main(PenaltyPPO, PRESETS)
