"""Models of an environment, and pure planners that run on any of them, or on the true one."""

from rljax.planning.backups import Agenda, prioritized_sweep, q_backup
from rljax.planning.cross_entropy import Plan, cross_entropy_method, imagined_return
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
    "cross_entropy_method",
    "imagined_return",
    "prioritized_sweep",
    "q_backup",
    "tree_search",
]
