"""DQN whose features also learn the dynamics: python examples/auxiliary_loss.py."""

import jax.numpy as jnp
from jax import Array

import rljax
from experiments.dqn import PRESETS
from rljax.replay import Batch
from rljax.settings import NON_NEGATIVE
from rljax.types import Environment, Metrics, PyTree


class PredictiveDQN(rljax.agents.DQN):
    """DQN with a second linear head on its features, which predicts the next observation."""

    prediction_weight: float = rljax.setting(1.0, "The auxiliary loss's weight.", NON_NEGATIVE)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Adds a matrix for each action. It is under "params", so the optimizer trains it."""
        params, network = super().init_params(key, env), self.q_network(env)
        obs = network.blank_obs()
        sizes = network.features(params, obs).size, network.inputs(params, obs).size
        params["params"]["predictor"] = jnp.zeros((env.action_space.size, *sizes), jnp.float32)
        return params

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, target_params: PyTree, batch: Batch
    ) -> tuple[Array, Metrics]:
        """DQN's loss, plus the prediction's squared error."""
        loss, metrics = super().batch_loss(key, env, params, target_params, batch)
        network, matrices = self.q_network(env), params["params"]["predictor"][batch.action]
        guess = jnp.einsum("bf,bfo->bo", network.features(params, batch.obs), matrices)
        answer = network.inputs(params, batch.next_obs).reshape(guess.shape)
        error = (batch.weight * rljax.losses.l2_loss(guess, answer).sum(-1)).mean()
        return loss + self.prediction_weight * error, metrics | {"prediction_loss": error}


if __name__ == "__main__":
    rljax.cli.main(PredictiveDQN, PRESETS)
