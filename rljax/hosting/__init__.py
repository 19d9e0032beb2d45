"""Stepping Python's environments on the host. Worker processes import this, so it needs no JAX."""
