"""A second process, which fills the disk cache while this one compiles.

Numba compiles under one lock, so a thread could not help. The process runs `fastknn.warming`, and
is stopped soon after this one has nothing left to compile.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba

from fastknn.jit.workers import is_serial

_PROGRAM = "from fastknn.warming import help_parent; help_parent()"
_PATIENCE = 1.0  # seconds without compiling
_CONFIG: Any = numba.config


class Helper:
    def __init__(self) -> None:
        # In a frozen or embedded Python, the executable is the application itself.
        self.is_allowed = Path(sys.executable or "").name.lower().startswith("python")
        self._process: subprocess.Popen[bytes] | None = None
        self._timer = threading.Timer(_PATIENCE, self.stop)
        self._users = 0
        atexit.register(self.stop)

    def start(self) -> None:
        """Unless it runs already, or there is no core to spare."""
        is_alone = _CONFIG.NUMBA_NUM_THREADS < 2 or is_serial() or multiprocessing.parent_process()
        if self._process or is_alone or not self.is_allowed:
            return
        paths = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,  # it closes if this process dies, which ends the helper
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | paths | {"NUMBA_CACHE_DIR": _CONFIG.CACHE_DIR},
            )

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with process:
                process.kill()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep it running until a moment after the outermost such block has ended."""
        self._timer.cancel()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self._process and not self._users:
                self._timer = threading.Timer(_PATIENCE, self.stop)
                self._timer.daemon = True
                self._timer.start()


helper = Helper()
