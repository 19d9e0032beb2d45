"""Functional reinforcement learning in JAX.

Names load on first use, so `rljax.losses` alone imports neither Flax nor optax. `__init__.pyi`
lists them, with their homes.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
