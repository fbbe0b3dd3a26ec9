"""The caller's settings, captured so that worker threads and processes can apply them too."""

import decimal
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from explainers.data.warning_filters import warnings_ignored


def _pandas_options() -> dict[str, Any]:
    # `get_option` would warn about every deprecated option.
    tree: Mapping[str, Any] = vars(pd.options)["d"]
    return {
        f"{group}.{name}": value
        for group in ("mode", "future", "compute")
        for name, value in tree.get(group, {}).items()
    }


class CallerSettings:
    """What can change a model's answers: scikit-learn's, numpy's, pandas' and Python's settings."""

    def __init__(self) -> None:
        sklearn = sys.modules.get("sklearn")
        self._sklearn = None if sklearn is None else sklearn.get_config()
        self._float_errors, self._decimals = np.geterr(), decimal.getcontext().copy()
        self._pandas, self._warnings = _pandas_options(), list(warnings.filters)

    @contextmanager
    def in_thread(self) -> Iterator[None]:
        """Apply the thread-local settings."""
        with ExitStack() as stack:
            stack.enter_context(np.errstate(**self._float_errors))
            stack.enter_context(decimal.localcontext(self._decimals))
            if self._sklearn is not None:
                from sklearn import config_context

                stack.enter_context(config_context(**self._sklearn))
            yield

    @contextmanager
    def in_process(self) -> Iterator[None]:
        """Apply the process-wide settings."""
        with ExitStack() as stack:
            for name, value in _pandas_options().items():
                if self._pandas.get(name, value) != value:
                    stack.callback(_set_option, name, value)
                    _set_option(name, self._pandas[name])
            if warnings.filters != self._warnings:
                stack.enter_context(warnings.catch_warnings())
                filters: Any = warnings.filters
                filters[:] = self._warnings
            yield


def _set_option(name: str, value: Any) -> None:
    with warnings_ignored():
        pd.set_option(name, value)
