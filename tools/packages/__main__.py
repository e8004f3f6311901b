"""Adds one build to a release. Nothing is written until the build has been checked."""

import argparse
import shutil
import sys
from pathlib import Path

from . import archives, homebrew, npm, wheel
from .platforms import PLATFORMS, platform_of
from .release import Build, PackagingError, Release


def check(release: Release, platform_name: str, folder: Path) -> Build:
    platform = PLATFORMS.get(platform_name)
    if platform is None:
        raise PackagingError(f"packages are made for {', '.join(PLATFORMS)}; {platform_name} needs --tarball-only")
    build = Build(platform, archives.read_folder(folder))
    actual = platform_of(build.program.data)
    if actual not in (None, platform):
        raise PackagingError(f"the binary is not built for {platform.name}; give --platform {actual.name}")
    wheel.python_version(release.version)
    return build


def add(release: Release, build: Build, folder: Path) -> None:
    release.folder.mkdir(parents=True, exist_ok=True)
    archive = release.archive(build.platform)
    if archive.suffix == ".zip":
        files = {f"{folder.name}/{name}": build.files[name] for name in (build.platform.program, "LICENSE")}
        archives.write_zip(archive, files, release.compression)
    else:
        shutil.move(folder.with_name(archive.name), archive)
    wheel.write(release, build)
    npm.write_build(release, build)
    npm.write_launcher(release, build.files["LICENSE"])
    homebrew.write(release)


def main() -> None:
    parser = argparse.ArgumentParser(prog="packages")
    parser.add_argument("--version", required=True)
    parser.add_argument("--platform", required=True)
    parser.add_argument("--url", required=True)
    parser.add_argument("--compression", type=int, required=True)
    parser.add_argument("build", type=Path, help="the build's files, with their tarball beside the folder")
    parser.add_argument("release", type=Path)
    arguments = parser.parse_args()
    release = Release(arguments.release, arguments.version, arguments.url.rstrip("/"), arguments.compression)
    try:
        add(release, check(release, arguments.platform, arguments.build), arguments.build)
    except (PackagingError, OSError) as error:
        sys.exit(f"error: {error}")


main()
