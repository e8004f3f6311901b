"""Packs a finished build of deja for PyPI, npm, Homebrew and Windows. scripts/package runs it."""
