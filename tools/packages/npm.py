"""A package for each platform's binary, and a launcher that has them all as optional dependencies.

npm installs only the one whose `os` and `cpu` fit. No install script runs, and nothing else is downloaded.
"""

import json
from pathlib import Path

from .archives import File, write_tarball
from .platforms import PLATFORMS, Platform
from .release import HERE, LICENSE, NAME, README, SUMMARY, Build, Release


def package_name(platform: Platform) -> str:
    return f"{NAME}-{platform.system}-{platform.cpu}"


def tarball(release: Release, name: str) -> Path:
    return release.folder / f"{name}-{release.version}.tgz"


def write_package(release: Release, name: str, fields: dict[str, object], files: dict[str, File]) -> None:
    manifest = {"name": name, "version": release.version, "license": LICENSE, **fields}
    if release.repository:
        manifest["repository"] = {"type": "git", "url": f"git+{release.repository}.git"}
    files = {"package.json": File(f"{json.dumps(manifest, indent=2)}\n".encode()), **files}
    write_tarball(tarball(release, name), {f"package/{path}": it for path, it in files.items()}, release.compression)


def write_build(release: Release, build: Build) -> None:
    platform = build.platform
    fields: dict[str, object] = {
        "description": f"The binary of {NAME} for {platform.name}",
        "os": ["win32" if platform.system == "windows" else platform.system],
        "cpu": [platform.cpu],
        # Yarn would otherwise keep it in a zip file, from which it cannot be run.
        "preferUnplugged": True,
    }
    files = {platform.program: build.program, "LICENSE": build.files["LICENSE"]}
    write_package(release, package_name(platform), fields, files)


def write_launcher(release: Release, license_file: File) -> None:
    # Only packages of this release are named: anyone could publish one under a name that we have not used.
    builds = [name for name in map(package_name, PLATFORMS.values()) if tarball(release, name).exists()]
    fields: dict[str, object] = {
        "description": SUMMARY,
        # `npx` runs a package's only command, whatever its name.
        "bin": {"deja": "deja.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dict.fromkeys(builds, release.version),
    }
    files = {
        "deja.mjs": File((HERE / "launchers/deja.mjs").read_bytes(), executable=True),
        "README.md": File(README.encode()),
        "LICENSE": license_file,
    }
    write_package(release, NAME, fields, files)
