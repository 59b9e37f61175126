"""Lets `gpusleuth run --timeline` start PyTorch's profiler in this process. Python imports it at its start.

It only sets a handler for SIGURG, which a process ignores otherwise, and then imports the job's own sitecustomize.
"""

import _signal  # type: ignore[import-not-found]  # The module `signal` would slow the start of every Python.
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
_capture: dict = {}  # type: ignore[type-arg]  # The annotation must run on old Pythons too.


def _on_signal(_number: int, frame: object) -> None:
    """Nothing may reach the job from here, since it would be raised in whatever line the job has come to."""
    try:
        if not _capture:
            path = os.path.join(FOLDER, "capture.py")
            with open(path, encoding="utf-8") as source:
                code = compile(source.read(), path, "exec")
            _capture.update(__name__="gpusleuth_capture", __file__=path)
            exec(code, _capture)
        _capture["on_signal"](frame)
    except Exception:
        return


def _import_the_jobs_own() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


try:
    _signal.signal(_signal.SIGURG, _on_signal)
    # A system call that the signal meets goes on, also in a library that does not expect EINTR.
    _signal.siginterrupt(_signal.SIGURG, False)
except ValueError:
    pass  # This is not the main interpreter.
_import_the_jobs_own()
