"""The agents that can be tried: one module for each, or for each family that shares its settings."""

from importlib import import_module
from pkgutil import iter_modules

from .entry import Agent

AGENTS = {
    value.id: value
    for module in iter_modules(__path__)
    for value in vars(import_module(f".{module.name}", __name__)).values()
    if isinstance(value, Agent)
}
