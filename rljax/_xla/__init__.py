"""Every trick that makes rljax fast, and every private or experimental interface of JAX.

Nothing here is public, and no agent imports it. Nothing here decides what a saved file looks like.
"""
