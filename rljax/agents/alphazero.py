"""AlphaZero: Silver et al. (2018), for one player, and with rewards along the way."""

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, networks, planning, trees
from rljax.errors import InputError
from rljax.parts.approximators import Approximator, dense_layers, torso
from rljax.parts.normalizers import Moments
from rljax.parts.optimizers import make_optimizer
from rljax.parts.replaying import paced
from rljax.planning import self_play
from rljax.planning.chance import Chance, blank_state, chance_in
from rljax.planning.search import was_tried
from rljax.planning.self_play import SearchSettings, SearchState, Targets
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_SHARPNESS = 40.0  # Logits for an advantage of the usual range. A search adds up to about 5.


class AlphaZero(SearchSettings):
    """Acts by a tree search in the true environment, and trains the network that guides it."""

    def policy_and_value(self, env: Environment) -> Approximator:
        """The network (p, v) = f(s): the policy's logits and, last, the value, `[B, A + 1]`."""
        layers, outputs = (torso(self, env), dense_layers(self)), env.action_space.size + 1
        return Approximator(networks.Network(*layers, outputs, networks.POLICY_GAIN), self, env)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws θ. Where outcomes are drawn, it also keeps the usual range of actions' values."""
        ranges = {"ranges": Moments.empty()} if self._chance(env).is_sampled else {}
        return self.policy_and_value(env).init(key) | self_play.first_sizes() | ranges

    def init(self, key: Array, context: Context) -> SearchState:
        """Starts with random weights and an empty replay."""
        params = self.init_params(key, context.env)
        opt_state = make_optimizer(self, context).init(params["params"])
        return SearchState(params, opt_state, self_play.empty_replay(self, context))

    def predict(self, env: Environment, params: PyTree, obs: PyTree) -> tuple[Array, Array]:
        """The policy's logits, `[B, A]`, and the values, `[B]`."""
        outputs = self.policy_and_value(env)(params, obs)
        sharpness = _SHARPNESS if "ranges" in params else 1
        return sharpness * outputs[:, :-1], params["returns"].size * outputs[:, -1]

    def initial_memory(self, context: Context) -> Targets:
        """A place for what the search finds."""
        chance = self._chance(context.env)
        blank = self_play.blank_targets(self, context.env, chance.count > 1)
        return blank._replace(action_values=blank.action_weights) if chance.is_sampled else blank

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Targets, obs: PyTree
    ) -> tuple[Array, Targets]:
        """Searches from the environment's true state, and notes the search's policy and value."""
        if context.env_state is None:
            raise InputError("AlphaZero searches in the environment, so it needs env_state")
        env, (search_key, epsilon_key) = context.env, jax.random.split(key)

        def guide(obs: PyTree) -> tuple[Array, Array]:
            return jax.tree.map(lambda x: x[0], self.predict(env, params, trees.batch_of_one(obs)))

        options = self_play.search_options(self, context, obs)
        found = planning.tree_search(search_key, env, context.env_state, obs, guide, **options)
        return self_play.follow(self, epsilon_key, context, found, memory, obs)

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, batch: Transition
    ) -> tuple[Array, Metrics]:
        """The whole loss, c (z − v)² − π · log p, and its terms. z and π are in `batch.memory`."""
        logits, value = self.predict(env, params, batch.obs)
        value_loss = losses.l2_loss((value - batch.memory.value) / params["returns"].size).mean()
        if (q := batch.memory.action_values) is None:
            target = self_play.policy_targets(env, batch, self._chance(env).count > 1)
            policy_loss = losses.search_policy_loss(logits, target).mean()
        else:
            # A search favours the best action in its sample of outcomes, so its policy would teach
            # the action that wins most often, however much it loses otherwise. The logits learn
            # the actions' values instead, up to a constant, and luck cancels over many searches.
            tried = was_tried(q)
            error = logits / _SHARPNESS - jnp.where(tried, q, 0) / params["ranges"].size
            error -= (tried * error).sum(1, keepdims=True) / tried.sum(1, keepdims=True)
            policy_loss = (tried * losses.l2_loss(error)).sum(1).mean()
        loss = policy_loss + self.value_weight * value_loss
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss}

    def update(
        self, key: Array, context: Context, state: SearchState, rollout: Transition
    ) -> tuple[SearchState, Metrics]:
        """Stores the rollout with its targets, and takes gradient steps on replayed batches."""
        env, optimizer = context.env, make_optimizer(self, context)
        self.policy_and_value(env).refuse_learning_mode()
        rollout = self_play.with_returns(
            self, rollout, lambda obs: self.predict(env, state.params, obs)[1]
        )
        params, replay = self_play.count_sizes(state.params, rollout), state.replay.add(rollout)
        if (q := rollout.memory.action_values) is not None:
            ranges = q.max(-1) - q.min(-1, where=was_tried(q), initial=jnp.inf)
            params |= {"ranges": params["ranges"].add(ranges)}

        def sgd_step(carry: tuple[PyTree, PyTree], key: Array, _: Array) -> tuple[tuple, Metrics]:
            batch = replay.read(replay.draw(key, self.batch_size))

            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                loss_key = jax.random.fold_in(key, 1)
                return self.batch_loss(loss_key, env, params | {"params": weights}, batch)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(carry[0])
            return optimizer.step(*carry, grads, loss_fn), metrics

        carry = params["params"], state.opt_state
        (weights, opt_state), metrics = paced(self, context, key, sgd_step, carry)
        return SearchState(params | {"params": weights}, opt_state, replay), metrics

    def _chance(self, env: Environment) -> Chance:
        return chance_in(env, blank_state(env), self.num_outcomes)

    def check(self, env: Environment) -> None:
        """The true environment must be able to branch, and its rewards are not clipped."""
        super().check(env)
        if not env.can_branch:
            raise InputError(
                "AlphaZero searches copies of the environment's state, and a Gymnasium "
                "environment's cannot be copied; MuZero learns a model instead"
            )
        if self.reward_clip is not None:
            raise InputError("AlphaZero searches the true rewards, so it takes no reward_clip")
