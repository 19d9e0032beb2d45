"""Showing results: the terminal, plots, TensorBoard and comparisons."""
