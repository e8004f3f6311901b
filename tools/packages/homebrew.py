"""A Homebrew formula that installs the release's tarballs."""

import hashlib
from string import Template

from .platforms import PLATFORMS
from .release import LICENSE, NAME, SUMMARY, Release

SYSTEMS = {"darwin": "on_macos", "linux": "on_linux"}
PROCESSORS = {"arm64": "on_arm", "x64": "on_intel"}

FORMULA = Template("""\
class $class_name < Formula
  desc "$summary"
  homepage "$homepage"
  version "$version"
  license "$license"

$downloads
  def install
    bin.install "deja"
    man1.install "share/man/man1/deja.1"
    bash_completion.install "share/bash-completion/completions/deja"
    zsh_completion.install "share/zsh/site-functions/_deja"
    fish_completion.install "share/fish/vendor_completions.d/deja.fish"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/deja --version")
  end
end
""")


def downloads(release: Release, system: str) -> str:
    """The block for one system, or nothing if the release has no build for it."""
    blocks = ""
    for platform in PLATFORMS.values():
        archive = release.archive(platform)
        if platform.system == system and archive.exists():
            blocks += (
                f"    {PROCESSORS[platform.cpu]} do\n"
                f'      url "{release.permanent_url}/{archive.name}"\n'
                f'      sha256 "{hashlib.sha256(archive.read_bytes()).hexdigest()}"\n'
                "    end\n"
            )
    return f"  {SYSTEMS[system]} do\n{blocks}  end\n" if blocks else ""


def write(release: Release) -> None:
    blocks = [block for system in SYSTEMS if (block := downloads(release, system))]
    if not blocks:
        return
    formula = FORMULA.substitute(
        class_name=NAME.title().replace("-", ""),
        summary=SUMMARY,
        homepage=release.repository or release.permanent_url,
        version=release.version,
        license=LICENSE,
        downloads="\n".join(blocks),
    )
    (release.folder / f"{NAME}.rb").write_text(formula, encoding="utf-8")
