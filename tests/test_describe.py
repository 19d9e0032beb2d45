import optax

from rljax.running.describe import describe


def test_functions_are_described_alike_only_if_they_compute_alike():
    def function(source, **names):
        exec(f"def make(rate): return {source}", scope := {"optax": optax, **names})
        return scope["make"]

    def every_kind():
        sources = (
            "optax.adam(rate)",
            "optax.radam(rate)",
            "optax.adam(rate * 2)",
            "optax.adam(rate / 2)",
        )
        with_globals = (function("optax.adam(rate, B1)", B1=b1) for b1 in (0.5, 0.9))
        return [*map(function, sources), *with_globals, optax.adam(1), optax.adam(2), optax.adam]

    described = list(map(str, map(describe, every_kind())))
    assert len(set(described)) == 9
    assert described == list(map(str, map(describe, every_kind())))
