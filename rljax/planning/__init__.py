"""Models of an environment, and pure planners that run on any of them, or on the true one."""

from rljax.planning.backups import Agenda, q_backup, sweep
from rljax.planning.cross_entropy import Plan, cross_entropy, imagined_return
from rljax.planning.ensemble import Ensemble
from rljax.planning.latent import LatentModel
from rljax.planning.model import Model
from rljax.planning.search import Search, tree_search
from rljax.planning.table import TableModel

__all__ = [
    "Agenda",
    "Ensemble",
    "LatentModel",
    "Model",
    "Plan",
    "Search",
    "TableModel",
    "cross_entropy",
    "imagined_return",
    "q_backup",
    "sweep",
    "tree_search",
]
