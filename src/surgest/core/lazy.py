"""A sequence and a mapping that hold none of their items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


class Lazy(Sequence[Item]):
    """A sequence that calls `make` on a source each time that its item is asked for."""

    def __init__(self, make: Callable[[Any], Item], sources: Sequence[Any]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, self._sources)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._sources[index]
        return Lazy(self._make, chosen) if isinstance(index, slice) else self._make(chosen)


class LazyMapping(Mapping[str, Item]):
    """A mapping that calls `make` on a source each time that its item is asked for."""

    def __init__(self, make: Callable[[Any], Item], sources: Mapping[str, Any]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __contains__(self, key: object) -> bool:
        return key in self._sources

    def __getitem__(self, key: str) -> Item:
        return self._make(self._sources[key])
