"""What tells one Gymnasium environment from another, for the run folder."""

from collections.abc import Mapping
from typing import Any

from rljax import user_code
from rljax.envs.adapters import Origin
from rljax.hosting import generators

# These attributes only draw the environment, or repeat how it was made.
_IDLE = {"env", "spec", "_cached_spec", "_saved_kwargs", "metadata", "_metadata", "render_mode"}


def origin(name: str, source: Any, options: Mapping[str, Any], sample: Any) -> Origin:
    """Works out the origin of `sample`, which is from an ID, a factory or an instance."""
    core, layers = sample.unwrapped, list(generators.layers(sample))
    spec = core.spec if hasattr(core.spec, "kwargs") else None  # EnvPool has one of its own.
    title = f"<{spec.id if spec else type(core).__name__}>" if name == "<lambda>" else name
    sources: dict[str, Any] = {
        type(x).__name__: type(x) for x in layers if user_code.is_users(type(x))
    }
    if hasattr(source, "unwrapped") and not callable(source):
        sources["wrappers"] = [type(layer).__name__ for layer in layers]
        for layer in generators.layers(source):
            for attribute, value in user_code.lasting_attributes(layer).items():
                if attribute not in _IDLE:
                    # Primes keep two wrappers of one class apart.
                    key = f"{type(layer).__name__}.{attribute}"
                    sources[key + "'" * sum(k.rstrip("'") == key for k in sources)] = value
    elif callable(source):
        sources["factory"] = source
    # An ID may have been registered with options of its own.
    for option, value in {**(spec.kwargs if spec else {}), **options}.items():
        is_in_recipe = option in options and isinstance(value, bool | int | float | str | None)
        if option not in _IDLE and not is_in_recipe:
            sources[f"option {option}"] = value
    return Origin(title, sources)
