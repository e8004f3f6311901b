"""Installs agents from their makers' packages, each into a folder of its own."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Many agents need a newer Node.js or Python than a distribution has, and some would download ripgrep.
RUNTIMES = ("nodejs=24", "python=3.12", "bun", "uv", "ripgrep")

# Packages run their own install scripts, so they see only the variables that it takes to reach a registry.
PASSED_ON = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NPM_CONFIG_REGISTRY", "UV_DEFAULT_INDEX"),
)


class InstallError(Exception):
    pass


@dataclass(frozen=True)
class Package:
    registry: Literal["npm", "pypi", "conda-forge"]
    name: str
    version: str
    program: str | None = None
    """The agent's path inside an npm package that does not declare it as a command."""
    extras: str = ""
    """The optional parts of a Python package, as in `[mcp]`."""


@dataclass(frozen=True)
class Installed:
    version: str
    path: str
    """The value of PATH under which the agent runs."""


class Installer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runtimes = folder / "runtimes"

    def install(self, package: Package, *, latest: bool) -> Installed:
        """Installs the pinned or the newest version. A pinned version is kept for later runs."""
        if not (self.runtimes / "bin/node").exists():
            self._conda(self.runtimes, *RUNTIMES)
        name = package.name.removeprefix("@").replace("/", "-") + package.extras.replace("[", "-").rstrip("]")
        prefix = self.folder / "packages" / f"{name}-{'latest' if latest else package.version}"
        marker = prefix / "installed-version"
        if latest or not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            marker.write_text(self._install(package, None if latest else package.version, prefix))
        programs = (
            (prefix / "lib/node_modules" / package.name / package.program).parent if package.program else prefix / "bin"
        )
        return Installed(marker.read_text(), f"{programs}:{self.runtimes}/bin:/usr/bin:/usr/sbin:/bin")

    def _install(self, package: Package, version: str | None, prefix: Path) -> str:
        """Returns the version that was installed."""
        name = package.name
        match package.registry:
            case "npm":
                spec = f"{name}@{version or 'latest'}"
                self._run("npm", "install", "--global", "--no-audit", "--prefix", prefix, spec)
                manifest = prefix / "lib/node_modules" / name / "package.json"
            case "conda-forge":
                self._conda(prefix, f"{name}={version}" if version else name)
                manifest = next(prefix.glob(f"conda-meta/{name}-[0-9]*.json"))
            case "pypi":
                spec = name + package.extras + (f"=={version}" if version else "")
                self._run("uv", "venv", "--python", self.runtimes / "bin/python", prefix)
                self._run("uv", "pip", "install", "--python", prefix, spec)
                query = f"from importlib.metadata import version; print(version({name!r}))"
                return self._run(prefix / "bin/python", "-c", query).strip()
        return str(json.loads(manifest.read_text())["version"])

    def _conda(self, prefix: Path, *specs: str) -> None:
        self._run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", *specs)

    def _run(self, *argv: str | Path) -> str:
        home = self.folder / "installer-home"
        home.mkdir(parents=True, exist_ok=True)
        env = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        env |= {"HOME": str(home), "PATH": f"{self.runtimes}/bin:{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
        try:
            done = subprocess.run(
                argv,
                env=env,
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=900,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InstallError(str(error)) from error
        if done.returncode:
            raise InstallError(" ".join(done.stderr.split())[:600])
        return done.stdout
