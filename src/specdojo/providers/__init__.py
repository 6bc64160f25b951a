"""The agent CLIs that specdojo can drive: one module each, imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, get_args

from specdojo.core.config import ProviderName
from specdojo.errors import InputError

if TYPE_CHECKING:
    from specdojo.providers.base import Provider

NAMES: tuple[str, ...] = get_args(ProviderName)


def get(name: str) -> Provider:
    """The provider called `name`."""
    if name not in NAMES:
        raise InputError(f"There is no provider {name!r}. Use one of: {', '.join(NAMES)}.")
    provider: Provider = import_module(f"{__name__}.{name}").PROVIDER
    return provider
