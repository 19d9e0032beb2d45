"""MuZero: Schrittwieser et al. (2020), "Mastering Atari, Go, chess and shogi by planning".

Its model also predicts termination, and learns to agree with the next observation's latent state.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, planning, trees
from rljax.agents.model_based.alphazero import AlphaZero, Params
from rljax.networks import POLICY_GAIN, Network
from rljax.planning.latent import as_latent
from rljax.planning.model import prediction_errors
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.spaces import Discrete
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions


class Networks(nn.Module):
    """The paper's h, g and f. Calling it only serves to draw their weights."""

    encoder: Network
    dynamics: Network
    predictor: Network

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """Passes observations through each."""
        latent, action = self.encoder(x), jnp.zeros((len(x), self.predictor.outputs - 1), x.dtype)
        return self.dynamics(latent, action), self.predictor(latent)


class MuZero(AlphaZero):
    """AlphaZero whose search runs in a latent model, which it learns along with its policy."""

    buffer_size = 8000
    learning_rate = 4e-3

    unroll_steps: int = setting(
        3, "Steps of the model that each update trains through.", POSITIVE, static=True
    )
    latent_size: int = setting(32, "Numbers in a latent state.", POSITIVE, static=True)
    consistency_weight: float = setting(
        1.0, "The weight of the next latent state's loss, which the paper lacks.", NON_NEGATIVE
    )

    def has_action_input(self) -> bool:
        """The model has."""
        return True

    def check_model(self, env: Environment) -> None:
        """A learned model suits any environment."""

    def networks(self, env: Environment) -> Networks:
        """Each has the `hidden` layers, and the first any torso too."""
        size, outputs = self.latent_size, count_actions(self, env) + 1
        return Networks(
            Network(self.torso(env), self.dense_layers(), size),
            Network(None, self.dense_layers(takes_action=True), size + 2),
            Network(None, self.dense_layers(takes_action=True), outputs, POLICY_GAIN),
        )

    def model(self, env: Environment, params: Params) -> planning.LatentModel:
        """The learned model."""
        network, actions = self.networks(env).dynamics, Discrete(count_actions(self, env))
        return planning.LatentModel(
            network, _part(params, "dynamics"), params.rewards.size, actions
        )

    def world(self, context: Context, params: Params, seen: Array) -> tuple[planning.Model, PyTree]:
        """The learned model, and the observation's latent state."""
        return self.model(context.env, params), seen

    def represent(self, env: Environment, params: Params, obs: Array) -> Array:
        """The latent states, `[B, latent_size]`, of real observations."""
        encoder, inputs = self.networks(env).encoder, self.inputs(env, obs)
        return as_latent(jnp.asarray(encoder.apply(_part(params, "encoder"), inputs)))

    def predictor_outputs(self, env: Environment, params: Params, seen: Array) -> Array:
        """The logits and, last, the value, from latent states."""
        return jnp.asarray(self.networks(env).predictor.apply(_part(params, "predictor"), seen))

    def model_errors(self, env: Environment, params: Params, steps: Transition) -> Metrics:
        """The errors of one step ahead. The state's is between latent states."""
        before, after = (self.represent(env, params, obs) for obs in (steps.obs, steps.next_obs))
        latent, reward, logit = self.model(env, params).advance(before, steps.action)
        return prediction_errors(jnp.square(latent - after), reward, nn.sigmoid(logit), steps)

    def loss(self, env: Environment, params: Params, window: Transition) -> tuple[Array, Metrics]:
        """Unrolls the model along the real actions, as far as the first step's episode goes."""
        model, taken = self.model(env, params), jax.tree.map(lambda x: x[:-1], window)

        def advance(latent: Array, action: Array) -> tuple[Array, tuple[Array, Array, Array]]:
            # Halving keeps the gradient through the model bounded, however far it is unrolled.
            predicted = model.advance(optax.scale_gradient(latent, 0.5), action)
            return predicted[0], predicted

        first = self.represent(env, params, window.obs[0])
        latent, reward, logit = trees.flatten_rows(trees.scan_rows(advance, first, taken.action)[1])
        steps, seen = trees.flatten_rows(taken), jnp.concatenate([first, latent])
        terms = self.prediction_losses(env, params, seen, trees.flatten_rows(window)) | {
            "reward_loss": losses.l2_loss((reward - steps.reward) / params.rewards.size),
            "termination_loss": losses.termination_loss(logit, steps.terminated),
            "consistency_loss": losses.consistency_loss(
                latent, self.represent(env, params, steps.next_obs)
            ),
        }
        is_same_episode = (jnp.cumsum(window.done, 0) == window.done).ravel()
        terms = {name: (x * is_same_episode[: len(x)]).mean() for name, x in terms.items()}
        weights = {"value_loss": self.value_weight, "consistency_loss": self.consistency_weight}
        return jnp.asarray(sum(weights.get(name, 1) * x for name, x in terms.items())), terms


def _part(params: Params, name: str) -> PyTree:
    """The variables of one of the three networks."""
    return {kind: parts[name] for kind, parts in params.network.items() if name in parts}
