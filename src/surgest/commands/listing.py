"""How a command lists what it did, or would do."""

from collections.abc import Mapping, Sequence


def titled_lists(sections: Mapping[str, Sequence[object]]) -> str:
    return "".join(
        f"{title}:\n" + "".join(f"  {each}\n" for each in own or ["none"]) for title, own in sections.items()
    )
