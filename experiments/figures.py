"""Draws figures from Sutton and Barto's book: python -m experiments.figures --figure=cliff."""

from rljax.cli.figures import main

if __name__ == "__main__":
    main()
