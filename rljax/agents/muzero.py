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
from rljax.networks import POLICY_GAIN, Network
from rljax.parts.approximators import Approximator, clip_rewards, dense_layers, torso
from rljax.parts.optimizers import make_optimizer
from rljax.parts.replaying import paced
from rljax.planning import self_play
from rljax.planning.chance import is_predictable
from rljax.planning.latent import LatentOutcomes, as_latent
from rljax.planning.model import prediction_errors
from rljax.planning.self_play import SearchSettings, SearchState, Targets
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.spaces import Discrete
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_PULL_ON_ALL = 0.05  # Draws unused outcomes towards what happens, until one is the nearest.


class Networks(nn.Module):
    """The paper's h, g and f. Calling it only serves to draw their weights."""

    encoder: Network
    dynamics: Network
    predictor: Network

    def __call__(self, x: PyTree) -> tuple[Array, Array]:
        """Passes observations through each."""
        latent = self.encoder(x)
        action = jnp.zeros((len(latent), self.predictor.outputs - 1), latent.dtype)
        return self.dynamics(latent, action), self.predictor(latent)


class MuZero(SearchSettings):
    """AlphaZero whose search runs in a latent model, which it learns along with its policy."""

    buffer_size = 8000
    learning_rate = 4e-3
    action_input = True

    unroll_steps: int = setting(
        3, "Steps of the model that each update trains through.", POSITIVE, static=True
    )
    latent_size: int = setting(32, "Numbers in a latent state.", POSITIVE, static=True)
    consistency_weight: float = setting(
        1.0, "The weight of the next latent state's loss, which the paper lacks.", NON_NEGATIVE
    )

    def networks(self, env: Environment) -> Networks:
        """Each has the `hidden` layers, and the first any torso too."""
        size, outputs = self.latent_size, env.action_space.size + 1
        dynamics = planning.LatentModel.num_outputs(size, self._count_outcomes(env))
        return Networks(
            Network(torso(self, env), dense_layers(self), size),
            Network(None, dense_layers(self, takes_action=True), dynamics),
            Network(None, dense_layers(self, takes_action=True), outputs, POLICY_GAIN),
        )

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the weights of all three."""
        return Approximator(self.networks(env), self, env).init(key) | self_play.first_sizes()

    def init(self, key: Array, context: Context) -> SearchState:
        """Starts with random weights and an empty replay."""
        params = self.init_params(key, context.env)
        opt_state = make_optimizer(self, context).init(params["params"])
        replay = self_play.empty_replay(self, context, self.unroll_steps)
        return SearchState(params, opt_state, replay)

    def represent(self, env: Environment, params: PyTree, obs: PyTree) -> Array:
        """The paper's h: the latent states, `[B, latent_size]`, of real observations."""
        encoder = Approximator(self.networks(env).encoder, self, env)
        return as_latent(encoder(_part(params, "encoder"), obs))

    def model(self, env: Environment, params: PyTree) -> planning.LatentModel:
        """The paper's g: what follows an action in a latent state."""
        network, variables = self.networks(env).dynamics, _part(params, "dynamics")
        actions, outcomes = Discrete(env.action_space.size), self._count_outcomes(env)
        return planning.LatentModel(network, variables, params["rewards"].size, actions, outcomes)

    def predict(self, env: Environment, params: PyTree, latent: Array) -> tuple[Array, Array]:
        """The paper's f: the policy's logits, `[B, A]`, and the values, `[B]`, of latent states."""
        outputs = jnp.asarray(
            self.networks(env).predictor.apply(_part(params, "predictor"), latent)
        )
        return outputs[:, :-1], params["returns"].size * outputs[:, -1]

    def initial_memory(self, context: Context) -> Targets:
        """A place for what the search finds."""
        return self_play.blank_targets(self, context.env, self._count_outcomes(context.env) > 1)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Targets, obs: PyTree
    ) -> tuple[Array, Targets]:
        """Searches in the learned model, and notes the search's policy and value."""
        env, (search_key, epsilon_key) = context.env, jax.random.split(key)
        model, root = (
            self.model(env, params),
            self.represent(env, params, trees.batch_of_one(obs))[0],
        )

        def guide(latent: Array) -> tuple[Array, Array]:
            return jax.tree.map(lambda x: x[0], self.predict(env, params, latent[None]))

        options = self_play.search_options(self, context, obs)
        found = planning.tree_search(search_key, model, root, root, guide, **options)
        return self_play.follow(self, epsilon_key, context, found, memory, obs)

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, window: Transition
    ) -> tuple[Array, Metrics]:
        """The whole loss, and its terms, on consecutive steps, `[unroll_steps + 1, B]`.

        The model is unrolled along the real actions, as far as the first step's episode goes. At
        each step, the outcome that happened is the one nearest to the next observation's latent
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

        first = self.represent(env, params, jax.tree.map(lambda x: x[0], window.obs))
        after = self.represent(env, params, steps.next_obs).reshape(*taken.action.shape, -1)
        happened, gap = trees.flatten_rows(
            trees.scan_rows(advance, first, (taken.action, after))[1]
        )
        logits, value = self.predict(env, params, jnp.concatenate([first, happened.latent]))
        searched = trees.flatten_rows(window)
        policy = self_play.policy_targets(env, searched, count > 1)
        terms = {
            "policy_loss": losses.search_policy_loss(logits, policy),
            "value_loss": losses.l2_loss((value - searched.memory.value) / params["returns"].size),
            "reward_loss": losses.l2_loss(
                (happened.reward - steps.reward) / params["rewards"].size
            ),
            "termination_loss": losses.termination_loss(happened.end_logit, steps.terminated),
            "consistency_loss": gap,
        }
        if count > 1:
            terms["chance_loss"] = -happened.log_prob
        is_same_episode = (jnp.cumsum(window.done, 0) == window.done).ravel()
        terms = {name: (x * is_same_episode[: len(x)]).mean() for name, x in terms.items()}
        weights = {"value_loss": self.value_weight, "consistency_loss": self.consistency_weight}
        return jnp.asarray(sum(weights.get(name, 1) * x for name, x in terms.items())), terms

    def update(
        self, key: Array, context: Context, state: SearchState, rollout: Transition
    ) -> tuple[SearchState, Metrics]:
        """Tests the model on the rollout, stores it, and takes steps on replayed sequences."""
        env, optimizer, old = context.env, make_optimizer(self, context), state.params
        Approximator(self.networks(env), self, env).refuse_learning_mode()
        rollout = clip_rewards(self, rollout)
        errors = self.model_errors(env, old, trees.flatten_rows(rollout))
        rollout = self_play.with_returns(
            self, rollout, lambda obs: self.predict(env, old, self.represent(env, old, obs))[1]
        )
        params, replay = self_play.count_sizes(old, rollout), state.replay.add(rollout)

        def sgd_step(carry: tuple[PyTree, PyTree], key: Array, _: Array) -> tuple[tuple, Metrics]:
            first = replay.draw(key, self.batch_size, after=self.unroll_steps)
            window = replay.read(replay.shift(first, jnp.arange(self.unroll_steps + 1)[:, None]))

            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                loss_key = jax.random.fold_in(key, 1)
                return self.batch_loss(loss_key, env, params | {"params": weights}, window)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(carry[0])
            return optimizer.step(*carry, grads, loss_fn), metrics | errors

        carry, warm_up = (params["params"], state.opt_state), self.unroll_steps * self.num_envs
        (weights, opt_state), metrics = paced(self, context, key, sgd_step, carry, warm_up)
        return SearchState(params | {"params": weights}, opt_state, replay), metrics

    def model_errors(self, env: Environment, params: PyTree, steps: Transition) -> Metrics:
        """The errors of the mean outcome of one step. The state's is between latent states."""
        before, after = (self.represent(env, params, obs) for obs in (steps.obs, steps.next_obs))
        outcomes = self.model(env, params).outcomes(before, steps.action)
        latent, reward, end = _weighted(
            jnp.exp(outcomes.log_prob),
            (outcomes.latent, outcomes.reward, nn.sigmoid(outcomes.end_logit)),
        )
        return prediction_errors(jnp.square(latent - after), reward, end, steps)

    def _count_outcomes(self, env: Environment) -> int:
        """The model needs one outcome only if nothing is random or hidden."""
        return 1 if self.num_outcomes == 1 or is_predictable(env) else self.num_outcomes


def _weighted[T](weights: Array, outcomes: T) -> T:
    """Sums arrays `[B, K, ...]` over their K outcomes, with weights `[B, K]`."""
    return jax.tree.map(lambda x: (jnp.expand_dims(weights, range(2, x.ndim)) * x).sum(1), outcomes)


def _part(params: PyTree, name: str) -> PyTree:
    """The Flax variables of one of the three networks. The first also has any normaliser."""
    own = {kind: x[name] for kind, x in params.items() if isinstance(x, dict) and name in x}
    return own | {k: x for k, x in params.items() if (k, name) == ("observations", "encoder")}
