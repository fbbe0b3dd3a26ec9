"""The public contract between the package and a model library.

An adapter imports from here and from nowhere else in the package.
"""

from explainers.data.arrays import Bools, Floats, Ints
from explainers.data.cells import holds_numbers
from explainers.data.containers import Container, read_table, to_array, with_plain_numbers
from explainers.data.warning_filters import warnings_ignored
from explainers.model.adapter import Adapter, Context, ParameterDraws
from explainers.model.composition import Function, Member, Part, WeightedSum
from explainers.model.forms import Encoding, LinearTerms, TreeEnsemble, UnreadableModel, Untraced
from explainers.model.links import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainers.model.outputs import Family, Outputs
from explainers.model.registry import adapter_for, register_adapter
from explainers.model.target_transform import TargetTransform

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
    "Family",
    "Floats",
    "Function",
    "Ints",
    "LinearTerms",
    "Link",
    "Member",
    "Outputs",
    "ParameterDraws",
    "Part",
    "TargetTransform",
    "TreeEnsemble",
    "UnreadableModel",
    "Untraced",
    "WeightedSum",
    "adapter_for",
    "holds_numbers",
    "read_table",
    "register_adapter",
    "to_array",
    "warnings_ignored",
    "with_plain_numbers",
]
