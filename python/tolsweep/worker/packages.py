"""Which installed package a file belongs to, and a version of it that changes with its code."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache, cached_property

# A kernel may read these to run them, or to compile or generate code. Any other file is data.
SOURCES = (
    *(".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".cl", ".hip"),
    *(".ptx", ".cubin", ".fatbin", ".mlir", ".ttir", ".ttgir"),
    *(".in", ".j2", ".jinja", ".mako", ".tmpl", ".template", ".zip", ".egg", ".whl"),
)
_SITE = re.compile(r"(.*/(?:site|dist)-packages)/([^/.]+)")
_METADATA = re.compile(r"([^-]+)-([^-]+?)(?:-py.*)?\.(?:dist|egg)-info")


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _digest(path: str) -> str:
    """As a RECORD file spells it."""
    with open(path, "rb") as file:
        digest = hashlib.sha256(file.read()).digest()
    return "sha256=" + base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


@dataclass(frozen=True)
class Package:
    name: str
    release: str
    site: str
    path: str  # of its metadata folder

    @cached_property
    def files(self) -> dict[str, str]:
        """The hash that each file had when it was installed. A system's package may list none."""
        record = os.path.join(self.path, "RECORD")
        if not os.path.isfile(record):
            return {}
        with open(record, newline="", encoding="utf-8", errors="replace") as lines:
            rows = [row for row in csv.reader(lines) if len(row) > 1 and row[1]]
        # Scripts and metadata tell where it was installed, and not what it computes.
        return {
            row[0]: row[1] for row in rows if not re.match(r"\.\./|[^/]*-info/|.*\.pyc$", row[0])
        }

    def version(self) -> str:
        """The release alone would miss a reinstall of edited code, and an edit in place."""
        if not self.files:
            return self.release
        installed = os.stat(os.path.join(self.path, "RECORD")).st_mtime_ns
        contents = hashlib.blake2b(digest_size=4)
        for name, digest in sorted(self.files.items()):
            path = f"{self.site}/{name}"
            if name.endswith((*SOURCES, ".so")) and _is_newer(path, installed):
                digest = _digest(path)
            contents.update(f"{name} {digest}\n".encode())
        return f"{self.release} (files {contents.hexdigest()})"


def _is_newer(path: str, than: int) -> bool:
    try:
        return os.stat(path).st_mtime_ns > than
    except OSError:
        return False


@cache
def _installed(site: str) -> dict[str, Package]:
    found = {}
    for entry in sorted(os.listdir(site)) if os.path.isdir(site) else []:
        if match := _METADATA.fullmatch(entry):
            name = _normal(match[1])
            found[name] = Package(name, match[2], site, os.path.join(site, entry))
    return found


def package_named(name: str, search_path: list[str]) -> Package | None:
    return next((_installed(site)[name] for site in search_path if name in _installed(site)), None)


def package_of(path: str) -> Package | None:
    """None for a file that no package owns, such as one of an editable install."""
    match = _SITE.match(path)
    if not match:
        return None
    site, top = match.groups()
    installed = _installed(site)
    name = path[len(site) + 1 :]
    # Most packages have the name that they are imported by, which saves reading the others' lists.
    namesake = installed.get(_normal(top))
    if namesake and (not namesake.files or name in namesake.files):
        return namesake
    return next((package for package in installed.values() if name in package.files), None)
