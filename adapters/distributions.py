"""Building a `Family` from the settings that a library records."""

from typing import Any

import numpy as np

from explainers.model import Family

POISSON, GAMMA, INVERSE_GAUSSIAN = Family(1.0), Family(2.0), Family(3.0)


def tweedie(power: float) -> Family | None:
    """Return the family with this variance power; power 0 is the normal one, so None."""
    return Family(float(power)) if power else None


def negative_binomial(alpha: float) -> Family | None:
    """Return the family with this dispersion. A fit can end below 0, where none exists."""
    return Family(alpha=float(alpha)) if 0 <= alpha < np.inf else None


def from_float32(stored: Any) -> float:
    """Recover a setting that a library keeps in single precision: 1.29999995 was 1.3."""
    # Six digits always survive. XGBoost's own parsing can change the seventh.
    return float(f"{float(stored):.6g}")
