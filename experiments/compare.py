"""Makes tables and figures of saved runs: python -m experiments.compare runs/."""

from rljax.cli import compare

if __name__ == "__main__":
    compare.main()
