"""PPO that explores by random network distillation.

With this time limit, random steps almost never reach the maze's goal:
python examples/rnd_ppo.py --env_param=max_steps=20 --sweep=bonus_weight=0,0.01
"""

from typing import Any

import jax
from jax import Array

import rljax
from rljax.networks import MLP
from rljax.parts.actor_critic import Steps
from rljax.settings import NON_NEGATIVE
from rljax.types import Context, Environment, PyTree, Transition

NET: Any = MLP((64, 16), activation="tanh")  # Both the predictor and the random network.


class RND(rljax.agents.PPO):
    """Pays a bonus where a predictor cannot yet imitate a random network (Burda et al., 2019)."""

    bonus_weight: float = rljax.setting(0.01, "The size of the bonus.", NON_NEGATIVE)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """The predictor goes under "params", so it learns. The random network stays as it is."""
        params, network = super().init_params(key, env), self.actor_critic(env)
        nets = (
            NET.init(k, network.inputs(params, network.blank_obs())) for k in jax.random.split(key)
        )
        params["params"]["predictor"], params["random"] = nets
        return params

    def novelty(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The predictor's squared error, `[B]`, which is small where it has often been trained."""
        x, predictor = self.actor_critic(env).inputs(params, obs), params["params"]["predictor"]
        return rljax.losses.l2_loss(NET.apply(predictor, x), NET.apply(params["random"], x)).sum(-1)

    def batch_loss(self, key: Array, env: Environment, params: PyTree, batch: Steps) -> tuple:
        """PPO's loss, plus the predictor's."""
        loss, metrics = super().batch_loss(key, env, params, batch)
        novelty = self.novelty(env, params, batch.next_obs).mean()
        return loss + novelty, metrics | {"novelty": novelty}

    def update(self, key: Array, context: Context, state: PyTree, rollout: Transition) -> tuple:
        """PPO's update, on rewards with the bonus. Standardizing keeps the bonus from fading."""
        novelty = jax.vmap(lambda x: self.novelty(context.env, state.params, x))(rollout.next_obs)
        reward = rollout.reward + self.bonus_weight * rljax.losses.standardize(novelty)
        return super().update(key, context, state, rollout._replace(reward=reward))


if __name__ == "__main__":
    rljax.cli.main(RND, env="DynaMaze")
