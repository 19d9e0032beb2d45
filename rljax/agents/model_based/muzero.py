"""MuZero: Schrittwieser et al. (2020), "Mastering Atari, Go, chess and shogi by planning".

Its model also predicts termination, and learns to agree with the next observation's latent state.
Where there is chance, an action has several outcomes, as in Antonoglou et al. (2022), "Planning in
stochastic environments with a learned model". One outcome would not do: the agent's later actions
reveal what happened, so the model would learn that it can choose its luck by choosing them.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, planning, trees
from rljax.agents.model_based.alphazero import AlphaZero, Params
from rljax.networks import POLICY_GAIN, Network
from rljax.planning.chance import is_predictable
from rljax.planning.latent import LatentOutcomes, as_latent
from rljax.planning.model import prediction_errors
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.spaces import Discrete
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions

_PULL_ON_ALL = 0.05  # Draws unused outcomes towards what happens, until one is the nearest.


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
        dynamics = planning.LatentModel.num_outputs(size, self.count_outcomes(env))
        return Networks(
            Network(self.torso(env), self.dense_layers(), size),
            Network(None, self.dense_layers(takes_action=True), dynamics),
            Network(None, self.dense_layers(takes_action=True), outputs, POLICY_GAIN),
        )

    def model(self, env: Environment, params: Params) -> planning.LatentModel:
        """The learned model."""
        network, actions = self.networks(env).dynamics, Discrete(count_actions(self, env))
        return planning.LatentModel(
            network,
            _part(params, "dynamics"),
            params.rewards.size,
            actions,
            self.count_outcomes(env),
        )

    def world(self, context: Context, params: Params, seen: Array) -> tuple[planning.Model, PyTree]:
        """The learned model, and the observation's latent state."""
        return self.model(context.env, params), seen

    def count_outcomes(self, env: Environment) -> int:
        """The model needs one outcome only if nothing is random or hidden."""
        return 1 if self.num_outcomes == 1 or is_predictable(env) else self.num_outcomes

    def samples_outcomes(self, env: Environment) -> bool:
        """The model lists them all."""
        return False

    def represent(self, env: Environment, params: Params, obs: Array) -> Array:
        """The latent states, `[B, latent_size]`, of real observations."""
        encoder, inputs = self.networks(env).encoder, self.inputs(env, obs)
        return as_latent(jnp.asarray(encoder.apply(_part(params, "encoder"), inputs)))

    def predictor_outputs(self, env: Environment, params: Params, seen: Array) -> Array:
        """The logits and, last, the value, from latent states."""
        return jnp.asarray(self.networks(env).predictor.apply(_part(params, "predictor"), seen))

    def model_errors(self, env: Environment, params: Params, steps: Transition) -> Metrics:
        """The errors of the mean outcome of one step. The state's is between latent states."""
        before, after = (self.represent(env, params, obs) for obs in (steps.obs, steps.next_obs))
        outcomes = self.model(env, params).outcomes(before, steps.action)
        latent, reward, end = _weighted(
            jnp.exp(outcomes.log_prob),
            (outcomes.latent, outcomes.reward, nn.sigmoid(outcomes.end_logit)),
        )
        return prediction_errors(jnp.square(latent - after), reward, end, steps)

    def loss(self, env: Environment, params: Params, window: Transition) -> tuple[Array, Metrics]:
        """Unrolls the model along the real actions, as far as the first step's episode goes.

        At each step, the outcome that happened is the one nearest to the next observation's latent
        state. It learns from the step, its probability rises, and the unroll goes on from it.
        """
        model, taken = self.model(env, params), jax.tree.map(lambda x: x[:-1], window)
        steps, count = trees.flatten_rows(taken), model.num_outcomes

        def advance(
            latent: Array, row: tuple[Array, Array]
        ) -> tuple[Array, tuple[LatentOutcomes, Array]]:
            action, after = row
            # Halving keeps the gradient through the model bounded, however far it is unrolled.
            outcomes = model.outcomes(optax.scale_gradient(latent, 0.5), action)
            after = jnp.broadcast_to(after[:, None], outcomes.latent.shape)
            gaps = losses.consistency_loss(outcomes.latent, after)
            nearest = nn.one_hot(gaps.argmin(1), count, dtype=gaps.dtype)
            happened, gap = _weighted(nearest, (outcomes, gaps))
            return happened.latent, (happened, gap + _PULL_ON_ALL * (gaps.mean(1) - gap))

        first = self.represent(env, params, window.obs[0])
        after = self.represent(env, params, steps.next_obs).reshape(*taken.action.shape, -1)
        happened, gap = trees.flatten_rows(
            trees.scan_rows(advance, first, (taken.action, after))[1]
        )
        seen = jnp.concatenate([first, happened.latent])
        terms = self.prediction_losses(env, params, seen, trees.flatten_rows(window)) | {
            "reward_loss": losses.l2_loss((happened.reward - steps.reward) / params.rewards.size),
            "termination_loss": losses.termination_loss(happened.end_logit, steps.terminated),
            "consistency_loss": gap,
        }
        if count > 1:
            terms["chance_loss"] = -happened.log_prob
        is_same_episode = (jnp.cumsum(window.done, 0) == window.done).ravel()
        terms = {name: (x * is_same_episode[: len(x)]).mean() for name, x in terms.items()}
        weights = {"value_loss": self.value_weight, "consistency_loss": self.consistency_weight}
        return jnp.asarray(sum(weights.get(name, 1) * x for name, x in terms.items())), terms


def _weighted[T](weights: Array, outcomes: T) -> T:
    """Sums arrays `[B, K, ...]` over their K outcomes, with weights `[B, K]`."""
    return jax.tree.map(lambda x: (jnp.expand_dims(weights, range(2, x.ndim)) * x).sum(1), outcomes)


def _part(params: Params, name: str) -> PyTree:
    """The variables of one of the three networks."""
    return {kind: parts[name] for kind, parts in params.network.items() if name in parts}
