"""Opening a saved result."""

import warnings
from os import PathLike

from explainers.results.result import RESULT_CLASSES, Result
from explainers.results.saved_file import read_result


def load(path: str | PathLike[str]) -> Result:
    """Open a result that `Result.save` wrote. This runs no code from the file and needs no model.

    Parameters
    ----------
    path : path

    Returns
    -------
    Result
        Of the class that was saved. If that is a class of your own which is not defined yet, you
        get a warning and its nearest known base, with all of the tables.
    """
    classes, tables, info = read_result(path)
    known = [RESULT_CLASSES[name] for name in classes if name in RESULT_CLASSES]
    result_class = known[0] if known else Result
    if classes and classes[0] not in (*RESULT_CLASSES, "Result"):
        warnings.warn(
            f"The class {classes[0]} is not defined, so this result opens as a "
            f"{result_class.__name__}. Import or define the class before you load it.",
            stacklevel=2,
        )
    return result_class(tables, info)
