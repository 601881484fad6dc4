"""Tells the judge of the Python code and the sources that a kernel loads, as it loads them.

core/code_list.h gives the names. The C side of the worker finds the native libraries.
"""

from __future__ import annotations

import ctypes
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType, FrameType
from typing import Any

from .packages import SOURCES, Package, package_named, package_of

_HEADERS = (".h", ".hpp", ".cuh")
_BUILD_TOOLS = ("make", "gmake", "ninja", "cmake")
_BUILD_FILES = ("Makefile", "makefile", "CMakeLists.txt")
_OWN = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD = os.path.dirname(sysconfig.__file__).removesuffix("/sysconfig") + os.sep


def _is_standard(path: str) -> bool:
    return path.startswith(_OWN) or (path.startswith(_STANDARD) and "-packages/" not in path)


def _spec_of(module: str) -> ModuleSpec | None:
    """What importing the module would load. It runs none of its parents."""
    locations = None
    parts = module.split(".")
    for end in range(1, len(parts) + 1):
        name = ".".join(parts[:end])
        if end < len(parts) and hasattr(sys.modules.get(name), "__path__"):
            locations = list(sys.modules[name].__path__)
            continue
        # An editable install has a finder of its own, which knows the top level.
        finders: list[Any] = [f for f in sys.meta_path if not isinstance(f, CodeLog)]
        finders = finders if end == 1 else [PathFinder]
        specs = (f.find_spec(name, locations) for f in finders if hasattr(f, "find_spec"))
        try:
            spec: ModuleSpec | None = next(filter(None, specs), None)
        except (ImportError, KeyError):  # a namespace package looks its parent up in sys.modules
            return None
        if spec is None or end == len(parts):
            return spec
        locations = list(spec.submodule_search_locations or [])
    return None


def _origin(module: str) -> str | None:
    spec = _spec_of(module)
    return os.path.abspath(spec.origin) if spec and spec.has_location and spec.origin else None


def _is_users_import(frame: FrameType | None) -> bool:
    """Libraries try dozens of optional imports, and most have no bearing on a kernel."""
    while frame:
        path = frame.f_code.co_filename
        if "importlib" not in path and not path.startswith(_OWN):
            return not (path.startswith("<") or _is_standard(path) or package_of(path))
        frame = frame.f_back
    return False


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
        self.paths: set[str] = set()  # those that have been logged
        self.packages: set[Package] = set()
        self.not_found: set[str] = set()  # modules that the user's code tried, since `settle`
        self.search_path: list[str] | None = None  # sys.path, once the kernel is open

    def log(self, name: str, path: str, version: str | None = None) -> None:
        texts = (None if text is None else os.fsencode(text) for text in (name, path, version))
        self.library.ts_python_log_code(*texts)

    def log_package(self, package: Package) -> None:
        if package not in self.packages:
            self.packages.add(package)
            self.log(f"package:{package.name}", package.path, package.version())

    def log_import(self, module: str, path: str | None) -> None:
        """Where a top-level name leads. A module that appears, or hides another, is a change."""
        version = "installed" if path and package_of(path) else "local"
        self.log(f"import:{module}", path or "", version)

    def is_searched(self, module: str, path: str) -> bool:
        """Whether a worker that has made no call would find this file by its name."""
        return self.search_path in (None, sys.path) and _origin(module) == path

    def note(self, path: str, module: str | None = None) -> None:
        path = os.path.abspath(path)
        if path in self.paths or _is_standard(path) or not os.path.isfile(path):
            return
        self.paths.add(path)
        package = package_of(path)
        if package is None and self.library.ts_python_is_compiler_cache(os.fsencode(path)):
            return
        if module and "." not in module and self.is_searched(module, path):
            self.log_import(module, path)
        if package:
            self.log_package(package)
        else:
            searched = module and self.is_searched(module, path)
            self.log(f"module:{module}" if searched else "file:", path)

    def find_spec(self, module: str, locations: Any = None, _target: Any = None) -> None:
        """As the last of sys.meta_path, it hears of each module that no other finder has."""
        if _is_users_import(sys._getframe(1)):
            self.not_found.add(module)

    def settle(self) -> None:
        """After opening or calling a kernel, which may have built a module and tried again."""
        if self.search_path is None:
            self.search_path = list(sys.path)
        while self.not_found:
            module = self.not_found.pop()
            if module not in sys.modules and _spec_of(module) is None:
                self.log(f"import:{module}", "", "missing")

    def log_again(self, name: str, path: str) -> None:
        """Logs what an earlier run loaded as it would be found now, without loading it."""
        kind, _, key = name.partition(":")
        if kind == "import":
            if _spec_of(key):
                self.log_import(key, _origin(key))
        elif kind == "module":
            # A library that the kernel built may lie beside its file, under the same name.
            found = _origin(key) or path
            is_beside = os.path.dirname(found) == os.path.dirname(os.path.abspath(path))
            self.log(name, path if is_beside else found)
        elif package := package_named(key, sys.path):
            self.log_package(package)
        elif not os.path.exists(path):
            self.log(name, path, "missing")

    def note_folder(self, folder: str, endings: tuple[str, ...]) -> None:
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
            if name.endswith(endings) and not name.endswith(".py"):
                self.note(os.path.join(folder, name))

    def note_command(self, command: Sequence[str], folder: str) -> None:
        """What a compiler reads cannot be seen, so the files beside its input stand for that."""
        words = [*" ".join(command).split(), *command]
        for path in (os.path.join(folder, word) for word in words if _is_source(word)):
            if os.path.isfile(path):
                self.note(path)
                self.note_folder(os.path.dirname(path), _HEADERS)
        if any(os.path.basename(word) in _BUILD_TOOLS for word in words):
            for place in (".", *words):
                self.note_folder(os.path.join(folder, place), SOURCES + _BUILD_FILES)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook."""
        if event == "open":
            path, _, flags = arguments
            if _is_source(path) and not flags & (os.O_WRONLY | os.O_RDWR):
                self.note(os.fsdecode(path))
        elif event in ("subprocess.Popen", "os.system"):
            command, folder = arguments[1:3] if len(arguments) > 1 else (arguments, None)
            words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
            self.note_command([os.fsdecode(word) for word in words], os.fsdecode(folder or "."))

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
        sys.meta_path.append(self)
        sys.addaudithook(self.on_event)


def _is_source(path: Any) -> bool:
    return isinstance(path, (str, bytes, os.PathLike)) and os.fsdecode(path).endswith(SOURCES)
