"""What every kind of package needs to know about a release."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from .archives import File
from .platforms import Platform

# `deja` is taken on PyPI, and deja-vu is another tool.
NAME = "deja-history"

HERE = Path(__file__).parent
README = (HERE / "registry-page.md").read_text(encoding="utf-8")
MANIFEST = tomllib.loads((HERE / "../../Cargo.toml").read_text(encoding="utf-8"))
SUMMARY: str = MANIFEST["package"]["description"]
LICENSE: str = MANIFEST["workspace"]["package"]["license"]

GITHUB_LATEST = "/releases/latest/download"


class PackagingError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    platform: Platform
    files: dict[str, File]

    @property
    def program(self) -> File:
        return self.files[self.platform.program]


@dataclass(frozen=True)
class Release:
    folder: Path
    version: str
    # Empty if the release will not be hosted.
    url: str
    compression: int

    def archive(self, platform: Platform) -> Path:
        suffix = "zip" if platform.system == "windows" else "tar.gz"
        return self.folder / f"deja-{self.version}-{platform.name}.{suffix}"

    @property
    def repository(self) -> str | None:
        return self.url.removesuffix(GITHUB_LATEST) if self.url.endswith(GITHUB_LATEST) else None

    @property
    def permanent_url(self) -> str:
        """Where this version's files stay after a later version is released."""
        if self.repository:
            return f"{self.repository}/releases/download/v{self.version}"
        return self.url or self.folder.resolve().as_uri()
