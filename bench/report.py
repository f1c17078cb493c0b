"""Print results in a form that can be pasted into the docs."""

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A Markdown table: labels in the first column, figures in the rest."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print()
    for label, *figures in (header, rule, *rows):
        cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        print(f"| {' | '.join(cells)} |")
    print()


def print_verdict(measured: str, target: str, met: bool) -> None:
    print(f"{measured}; the target is {target}: {'met' if met else 'MISSED'}")
