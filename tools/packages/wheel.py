"""A wheel that installs the binary itself as `deja`, so that Python adds nothing to its start-up time."""

import base64
import hashlib
import re

from .archives import File, write_zip
from .platforms import is_static_elf
from .release import HERE, LICENSE, NAME, README, SUMMARY, Build, PackagingError, Release

MODULE = NAME.replace("-", "_")
STAGES = {"alpha": "a", "beta": "b", "rc": "rc", "dev": ".dev"}


def python_version(version: str) -> str:
    """Spells Cargo's 1.0.0-rc.1 as PEP 440 does: 1.0.0rc1."""
    match = re.fullmatch(rf"(\d+\.\d+\.\d+)(?:-({'|'.join(STAGES)})(?:\.?(\d+))?)?", version)
    if not match:
        raise PackagingError(f"a wheel cannot have the version {version}; write it like 1.0.0 or 1.0.0-rc.1")
    number, stage, count = match.groups()
    return f"{number}{STAGES[stage]}{count or 0}" if stage else number


def platform_tags(build: Build) -> tuple[str, ...]:
    # A build that needs its maker's glibc gets a tag that installs from a file, but that PyPI refuses.
    if build.platform.system == "linux" and not is_static_elf(build.program.data):
        return (f"linux_{build.platform.machine}",)
    return build.platform.wheel_tags


def text(*lines: str) -> File:
    return File("".join(f"{line}\n" for line in lines).encode())


def metadata(release: Release) -> File:
    return text(
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {python_version(release.version)}",
        f"Summary: {SUMMARY}",
        f"License-Expression: {LICENSE}",
        "License-File: LICENSE",
        *([f"Project-URL: Repository, {release.repository}"] if release.repository else []),
        "Requires-Python: >=3.8",
        "Description-Content-Type: text/markdown",
        "",
        README,
    )


def record_line(name: str, file: File) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(file.data)}"


def write(release: Release, build: Build) -> None:
    stem, tags = f"{MODULE}-{python_version(release.version)}", platform_tags(build)
    shared = {name: file for name, file in build.files.items() if name.startswith("share/")}
    files = {
        f"{MODULE}.py": File((HERE / "launchers" / f"{MODULE}.py").read_bytes()),
        f"{stem}.data/scripts/{build.platform.program}": build.program,
        **{f"{stem}.data/data/{name}": file for name, file in shared.items()},
        f"{stem}.dist-info/METADATA": metadata(release),
        f"{stem}.dist-info/WHEEL": text(
            "Wheel-Version: 1.0",
            f"Generator: {NAME}",
            "Root-Is-Purelib: false",
            *(f"Tag: py3-none-{tag}" for tag in tags),
        ),
        f"{stem}.dist-info/entry_points.txt": text("[console_scripts]", f"{NAME} = {MODULE}:main"),
        f"{stem}.dist-info/licenses/LICENSE": build.files["LICENSE"],
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = text(*(record_line(name, file) for name, file in files.items()), f"{record},,")
    write_zip(release.folder / f"{stem}-py3-none-{'.'.join(tags)}.whl", files, release.compression)
