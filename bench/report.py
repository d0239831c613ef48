from collections.abc import Callable


def table(rows: list[tuple[str, ...]]) -> str:
    """In Markdown. The first row names the columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], tuple("-" * width for width in widths), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in ruled)


def milliseconds(summary: Callable[[list[float]], float], seconds: list[float]) -> str:
    return f"{summary(seconds) * 1000:.0f} ms" if seconds else "-"
