"""Writes zip and tar files whose bytes depend only on their contents, not on the time or the user."""

import gzip
import io
import stat
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

# 1985, as in `npm pack`. Some tools refuse files from before 1980.
MODIFIED = 499162500


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def read_folder(folder: Path) -> dict[str, File]:
    return {
        path.relative_to(folder).as_posix(): File(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def write_zip(path: Path, files: dict[str, File], compression: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            # pip makes a file executable only if its mode also says that it is a regular file.
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(entry, file.data, zipfile.ZIP_DEFLATED, compression)


def write_tarball(path: Path, files: dict[str, File], compression: int) -> None:
    with gzip.GzipFile(path, "wb", compression, mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        for name, file in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(file.data), file.mode, MODIFIED
            archive.addfile(entry, io.BytesIO(file.data))
