"""The disk cache of machine code.

Numba's own cache misses changes to a callee in another file, shares an unlocked index among
processes, raises on a damaged file, and leaves files in the install. Here each piece of code is
one file, named by a digest of all that it depends on, written atomically and checked when read.
"""

import hashlib
import re
import sys
import uuid
from contextlib import ExitStack, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

from fastknn.jit.helper import helper
from fastknn.jit.progress import say_once

_ROOT: Any = resources.files("fastknn").parent  # type: ignore[attr-defined]
_IMPORT = re.compile(rb"^\s*(?:from|import) (fastknn[\w.]*)", re.MULTILINE)
_CONFIG: Any = numba.config
_TOOLCHAIN = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_BYTES = 32
_LONGEST_WAIT = 30  # seconds, for a process that may have been suspended while it compiled


class DiskStore:
    """The compiled forms of one function. Whatever goes wrong costs only a compilation."""

    def __init__(self, module: str, name: str, options: dict[str, Any]) -> None:
        self._name = f"{module}.{name}"
        # The order of a set differs from process to process.
        flags = {key: sorted(v) if isinstance(v, set) else v for key, v in options.items()}
        self._version = fingerprint(module), flags, _TOOLCHAIN

    def read(self, key: str, compiling: ExitStack) -> bytes | None:
        """If there is no such code, other processes wait for it until `compiling` is closed."""
        path = self._path(key)
        if code := _checked(path):
            return code
        from filelock import FileLock  # a warm start need not wait for it

        say_once("fastknn is compiling. This happens only once for each kind of call.")
        compiling.enter_context(helper.kept())
        with suppress(OSError, NotImplementedError):
            lock = FileLock(path.parent / "locks" / path.name)
            compiling.enter_context(lock.acquire(_LONGEST_WAIT, poll_interval=0.01))
            helper.start()
        return _checked(path)

    def write(self, key: str, code: bytes) -> None:
        path = self._path(key)
        draft = path.with_name(uuid.uuid4().hex)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_digest(code) + code)
            draft.replace(path)
        except OSError as error:
            say_once(
                f"fastknn cannot write to {path.parent} ({error.strerror}), so the next run will "
                "compile again. Set NUMBA_CACHE_DIR to another folder."
            )
            with suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        folder = Path(_CONFIG.CACHE_DIR or platformdirs.user_cache_dir(), "fastknn")
        settings = _CONFIG.BOUNDSCHECK, _CONFIG.OPT, _CONFIG.DEBUGINFO_DEFAULT
        version = _digest(repr((key, self._version, settings)).encode())
        return folder / f"{self._name}-{version.hex()[:24]}"


def _checked(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if content[:_CHECKSUM_BYTES] == _digest(code := content[_CHECKSUM_BYTES:]):
            return code
    return None


@cache
def fingerprint(module: str) -> str:
    """A digest of a module's source and of all that it imports from this package."""
    digests: dict[str, bytes] = {}
    pending = [module]
    while pending:
        if (name := pending.pop()) not in digests:
            digests[name], imported = _read(name)
            pending += imported
    return _digest(b"".join(sorted(digests.values()))).hex()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The digest of a module, and its imports. A package counts as importing all its modules."""
    path = module.replace(".", "/")
    if (_ROOT / path).is_dir():
        files = [child.name for child in (_ROOT / path).iterdir()]
        return b"", [f"{module}.{file[:-3]}" for file in files if file.endswith(".py")]
    source = (_ROOT / f"{path}.py").read_bytes()
    return _digest(source), [name.decode() for name in _IMPORT.findall(source)]


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
