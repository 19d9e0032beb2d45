"""Linear function approximation, of which a table is the one-hot case."""

from rljax.linear.features import (
    RBF,
    Active,
    Aggregation,
    Features,
    Fourier,
    Lookup,
    OneHot,
    Polynomial,
    Raw,
    TileCoding,
)
from rljax.linear.fitted import LinearRegression, fitted_q_iteration
from rljax.linear.tabular import q_update

__all__ = [
    "RBF",
    "Active",
    "Aggregation",
    "Features",
    "Fourier",
    "LinearRegression",
    "Lookup",
    "OneHot",
    "Polynomial",
    "Raw",
    "TileCoding",
    "fitted_q_iteration",
    "q_update",
]
