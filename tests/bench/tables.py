"""Printing results as Markdown, and judging them against their targets."""

from collections.abc import Sequence

verdicts: list[list[str]] = []


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def at_most(what: str, value: float, limit: float, form: str = "{:.3f}") -> None:
    verdict = "holds" if value <= limit else "**missed**"
    verdicts.append([what, form.format(limit), form.format(value), verdict])


def print_verdicts() -> None:
    table("Targets", ["What", "At most", "Measured", ""], verdicts)
