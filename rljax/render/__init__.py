"""Pictures of environments, and GIFs of policies in them."""

from rljax.render.film import frame, save_gif

__all__ = ["frame", "save_gif"]
