"""Paths as the case table gives them."""


def listed_paths(cell: str) -> list[str]:
    """The paths joined by `|`, with the separators of Windows accepted."""
    return [path.strip().replace("\\", "/") for path in cell.split("|") if path.strip()]
