"""The notebook widget: it passes the browser's requests to a session, and its views back."""

from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd

from explainers.results import Result
from explainers.widget.session import Session

try:
    import anywidget
    import traitlets
except ImportError as error:
    raise ImportError(
        "explore needs anywidget: pip install 'explainers[widgets]', and then reload the "
        "notebook's page."
    ) from error

_STATIC = Path(__file__).parent / "static"


def _static(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


class Explorer(anywidget.AnyWidget):  # type: ignore[misc]
    """A control for each input of one row, with its prediction, break-down and what-if curves.

    Build it with `Explainer.explore`. It needs a running kernel, since each change calls the model.
    """

    _esm = _static("drawing.js", "explorer.js")
    _css = _static("explorer.css")
    _layout = traitlets.Dict().tag(sync=True)
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        # JupyterLab delivers requests on a thread of their own, beside the cells that run.
        self._session, self._turn = session, Lock()
        super().__init__(_layout=session.layout(), _view=session.view())
        self.on_msg(self._answer)

    def _answer(self, widget: Any, request: Any, buffers: Any) -> None:
        try:
            with self._turn:
                self._view = self._session.answer(request)
        finally:
            # The browser sends its next request only now, so none pile up behind a slow model.
            self.send({"answered": request.get("id")})

    @property
    def row(self) -> pd.DataFrame:
        """A copy of the row as it is now."""
        return self._session.row

    @property
    def break_down(self) -> Result:
        """The break-down that is shown."""
        return self._session.break_down

    def assign(self, values: Mapping[Any, Any]) -> None:
        """Set some inputs, as their controls would. If the model refuses, this raises."""
        with self._turn:
            self._session.assign(values)
            self._view = self._session.view()

    def reset(self) -> None:
        """Return to the observation that was given."""
        with self._turn:
            self._session.reset()
            self._view = self._session.view()

    def __repr__(self) -> str:
        return f"Explorer of {len(self._session.controls)} inputs; it shows in a running notebook."
