"""Tells the judge of the Python code and the sources that a kernel loads, as it loads them.

core/code_list.h gives the names. The C side of the worker finds the native libraries.
"""

from __future__ import annotations

import ctypes
import os
import sys
import sysconfig
from importlib.machinery import ExtensionFileLoader, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType
from typing import Any

from .packages import Package, package_named, package_of

# A kernel may read these to compile or run them itself. Any other file that it reads is data.
_SOURCES = (
    *(".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".cl", ".hip"),
    *(".ptx", ".cubin", ".fatbin", ".mlir", ".ttir", ".ttgir"),
)
_OWN = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD = os.path.dirname(sysconfig.__file__).removesuffix("/sysconfig") + os.sep


def _is_standard(path: str) -> bool:
    return path.startswith(_OWN) or (path.startswith(_STANDARD) and "-packages/" not in path)


def _origin(module: str) -> str | None:
    """The file that importing the module would load. It runs none of its parents."""
    locations = None
    parts = module.split(".")
    for end in range(1, len(parts) + 1):
        name = ".".join(parts[:end])
        if end < len(parts) and hasattr(sys.modules.get(name), "__path__"):
            locations = list(sys.modules[name].__path__)
            continue
        # An editable install has a finder of its own, which knows the top level.
        finders: list[Any] = list(sys.meta_path) if end == 1 else [PathFinder]
        specs = (f.find_spec(name, locations) for f in finders if hasattr(f, "find_spec"))
        try:
            spec = next(filter(None, specs), None)
        except (ImportError, KeyError):  # a namespace package looks its parent up in sys.modules
            return None
        if spec is None or end == len(parts):
            return spec.origin if spec and spec.has_location else None
        locations = list(spec.submodule_search_locations or [])
    return None


def _cache_may_be_stale(path: str) -> bool:
    """Python trusts cached code if the file has its old size and second, as a quick edit may."""
    try:
        return os.stat(cache_from_source(path)).st_mtime < os.stat(path).st_mtime + 2
    except OSError:
        return False


class CodeLog:
    """One for the process. The judge ignores entries that it has had before."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        library.ts_python_is_compiler_cache.restype = ctypes.c_bool
        self.paths: set[str] = set()  # logged, or written by this process and so not a source
        self.packages: set[Package] = set()

    def log(self, name: str, path: str, version: str | None = None) -> None:
        texts = (None if text is None else os.fsencode(text) for text in (name, path, version))
        self.library.ts_python_log_code(*texts)

    def log_package(self, package: Package) -> None:
        if package not in self.packages:
            self.packages.add(package)
            self.log(f"package:{package.name}", package.path, package.version())

    def note(self, path: str, module: str | None = None) -> None:
        path = os.path.abspath(path)
        if path in self.paths or _is_standard(path):
            return
        self.paths.add(path)
        if package := package_of(path):
            self.log_package(package)
        elif os.path.isfile(path) and not self.is_generated(path):
            origin = _origin(module) if module else None
            is_searched = origin is not None and os.path.abspath(origin) == path
            self.log(f"module:{module}" if is_searched else "file:", path)

    def is_generated(self, path: str) -> bool:
        return bool(self.library.ts_python_is_compiler_cache(os.fsencode(path)))

    def log_again(self, name: str, path: str) -> None:
        """Logs what an earlier run loaded as it would be found now, without loading it."""
        kind, _, key = name.partition(":")
        if kind == "module":
            self.log(name, _origin(key) or path)
        elif package := package_named(key, sys.path):
            self.log_package(package)
        elif not os.path.exists(path):
            self.log(name, path, "missing")

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook. A source that a compiler is started on counts as read."""
        if event == "open":
            path, _, flags = arguments
            if _is_source(path) and flags & (os.O_WRONLY | os.O_RDWR):
                self.paths.add(os.path.abspath(os.fsdecode(path)))
            elif _is_source(path):
                self.note(os.fsdecode(path))
        elif event in ("subprocess.Popen", "os.system"):
            command, folder = arguments[1:3] if len(arguments) > 1 else (arguments, None)
            words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
            for word in " ".join(map(os.fsdecode, words)).split() + list(words):
                if _is_source(word):
                    self.note(os.path.join(os.fsdecode(folder or "."), os.fsdecode(word)))

    def watch(self) -> None:
        cached_code = SourceFileLoader.get_code
        create_module = ExtensionFileLoader.create_module

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.path
            self.note(path, name)
            if _is_standard(path) or package_of(path) or not _cache_may_be_stale(path):
                return cached_code(loader, name)
            return loader.source_to_code(loader.get_data(path), path)

        def create_extension(loader: ExtensionFileLoader, spec: Any) -> Any:
            self.note(loader.path, spec.name)
            return create_module(loader, spec)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        ExtensionFileLoader.create_module = create_extension  # type: ignore[method-assign, assignment]
        sys.addaudithook(self.on_event)


def _is_source(path: Any) -> bool:
    return isinstance(path, (str, bytes, os.PathLike)) and os.fsdecode(path).endswith(_SOURCES)
