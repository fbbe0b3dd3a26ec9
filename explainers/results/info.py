"""How one model's part of a result was computed."""

from typing import Any

from pydantic import BaseModel, ConfigDict

#: Begins the note that says why a faster engine was passed over. Plots leave that one out.
ENGINE_NOTE = "No faster engine: "


class Info(BaseModel):
    """How one model's part of a result was computed.

    Attributes
    ----------
    scale : {"response", "link"}
    quantity : str
        What a prediction is on that scale: ``"probability"``, ``"log-odds"``, ``"prediction"``.
    target : str or None
        The name of ``y``, if it has one.
    n_rows, n_rows_total : int
        The rows that were used, and those that the data has.
    random_state : int
    engine : {"black_box", "encoded", "linear", "trees", "composed"}
    options : dict
        The strategy's fields.
    notes : tuple of str
        What a reader should know.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    scale: str
    quantity: str
    target: str | None
    n_rows: int
    n_rows_total: int
    random_state: int
    engine: str
    options: dict[str, Any]
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """The notes that bear on how to read the numbers."""
        return [note for note in self.notes if not note.startswith(ENGINE_NOTE)]
