"""The platforms that get packages, and how to tell from a binary's header which one it is for."""

import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    # The system and processor as `uname -sm` names them, which is how install.sh finds its build.
    system: str
    machine: str
    # As Node.js names the processor.
    cpu: str
    wheel_tags: tuple[str, ...]
    # The processor's number in this system's executable format.
    machine_code: int

    @property
    def name(self) -> str:
        return f"{self.system}-{self.machine}"

    @property
    def program(self) -> str:
        return "deja.exe" if self.system == "windows" else "deja"


def static_linux_tags(machine: str) -> tuple[str, ...]:
    return (f"manylinux2014_{machine}", f"manylinux_2_17_{machine}", f"musllinux_1_1_{machine}")


# The versions of macOS are the oldest that Rust builds for.
PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("darwin", "arm64", "arm64", ("macosx_11_0_arm64",), 0x0100000C),
        Platform("darwin", "x86_64", "x64", ("macosx_10_12_x86_64",), 0x01000007),
        Platform("linux", "aarch64", "arm64", static_linux_tags("aarch64"), 183),
        Platform("linux", "x86_64", "x64", static_linux_tags("x86_64"), 62),
        Platform("windows", "x86_64", "x64", ("win_amd64",), 0x8664),
    )
}

ELF, MACH_O, PE = b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ"
PT_INTERP = 3


def number(binary: bytes, layout: str, offset: int) -> int:
    return int(struct.unpack_from(f"<{layout}", binary, offset)[0])


def platform_of(binary: bytes) -> Platform | None:
    """None if the header names none of PLATFORMS, as with a script."""
    if binary.startswith(ELF):
        found = ("linux", number(binary, "H", 18))
    elif binary.startswith(MACH_O):
        found = ("darwin", number(binary, "I", 4))
    elif binary.startswith(PE):
        found = ("windows", number(binary, "H", number(binary, "I", 60) + 4))
    else:
        return None
    return next((it for it in PLATFORMS.values() if (it.system, it.machine_code) == found), None)


def is_static_elf(binary: bytes) -> bool:
    """Whether this 64-bit program starts without a dynamic loader, and so without the system's C library."""
    if not binary.startswith(ELF):
        return False
    table, entry_size, count = number(binary, "Q", 32), number(binary, "H", 54), number(binary, "H", 56)
    return all(number(binary, "I", table + index * entry_size) != PT_INTERP for index in range(count))
