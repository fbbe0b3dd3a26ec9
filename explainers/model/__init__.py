"""The public contract between the package and a model library.

An adapter imports from here and from nowhere else in the package.
"""

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.containers import Container, to_array
from explainers.model.adapter import Adapter, Context, ParameterDraws
from explainers.model.forms import Encoding, LinearTerms, TreeEnsemble, UnreadableModel
from explainers.model.links import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainers.model.outputs import Outputs
from explainers.model.registry import adapter_for, register_adapter

__all__ = [
    "IDENTITY",
    "LOG",
    "LOGIT",
    "SOFTMAX",
    "Adapter",
    "Bools",
    "Container",
    "Context",
    "Encoding",
    "Floats",
    "Ints",
    "LinearTerms",
    "Link",
    "Outputs",
    "ParameterDraws",
    "TreeEnsemble",
    "UnreadableModel",
    "adapter_for",
    "register_adapter",
    "to_array",
]
