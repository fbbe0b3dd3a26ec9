"""A real JupyterLab on localhost, with one notebook open and run in headless Chromium."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
from browser import chromium

#: Each wait ends as soon as it can, so on a loaded machine a long limit costs nothing.
PATIENCE = 180

_OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_IS_READY = """() => {
  const panel = window.jupyterapp?.shell.currentWidget;
  const kernel = panel?.sessionContext?.session?.kernel;
  return panel?.context?.isReady && kernel?.connectionStatus === "connected"
    && kernel.status === "idle";
}"""


@contextmanager
def _server(folder):
    """Yield the address and the token of a server that keeps all its files in `folder`."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    places = {name: folder / name.lower() for name in names}
    for name, values in _SETTINGS.items():
        path = places["JUPYTER_CONFIG_DIR"] / f"lab/user-settings/@jupyterlab/{name}"
        path.parent.mkdir(parents=True)
        path.with_suffix(".jupyterlab-settings").write_text(json.dumps(values))
    token, log = secrets.token_hex(), folder / "server.log"
    environment = os.environ | {name: str(path) for name, path in places.items()}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", *_OFFLINE]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=environment | {"JUPYTER_TOKEN": token},
            stdout=output,
            stderr=output,
        )
    try:
        deadline, port = time.monotonic() + PATIENCE, None
        while port is None:
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
            for path in places["JUPYTER_RUNTIME_DIR"].glob("jpserver-*.json"):
                with suppress(json.JSONDecodeError):
                    port = json.loads(path.read_text())["port"]
        yield f"http://127.0.0.1:{port}", token
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


@contextmanager
def running_notebook(folder, *cells, width=1400, height=1000):
    """Yield the page, once all cells have been sent to the kernel."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "view.ipynb")
    with chromium() as browser, _server(folder) as (address, token):
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(f"{address}/lab/tree/view.ipynb?token={token}")
        page.wait_for_function(_IS_READY)
        page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells'); }")
        yield page
        page.close()
