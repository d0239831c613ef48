"""Finds the modules of a package, so that a new peer or scenario is only a new file."""
import importlib
import pkgutil
from types import ModuleType

from . import peers
from .model import Peer


def modules_in(package: ModuleType) -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


PEERS: dict[str, Peer] = {peer.name: peer for module in modules_in(peers).values() for peer in module.PEERS}
