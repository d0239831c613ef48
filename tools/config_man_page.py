"""Turns docs/configuration.md into proxyd.yaml(5). It knows only the Markdown that that page uses."""
import argparse
import re
from collections.abc import Iterator
from pathlib import Path

HEAD = r""".TH PROXYD.YAML 5 "" proxyd
.nh
.ad l
.SH NAME
proxyd.yaml \- configuration of proxyd
.SH DESCRIPTION"""
TAIL = """.SH SEE ALSO
.BR proxyd (1),
.BR proxyctl (1)"""
BLOCK = re.compile(r"^```.*?^```$|^\S.*?(?=\n\n|\n?\Z)", re.MULTILINE | re.DOTALL)


def literal(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("^", r"\(ha")
    text = re.sub(r"[^\x00-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def prose(text: str) -> str:
    unlinked = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text)
    return re.sub(r"`([^`]+)`", r"\\fB\1\\fP", literal(unlinked))


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def table(lines: list[str]) -> Iterator[str]:
    """A terminal is too narrow for columns, so each row becomes a tagged paragraph."""
    titles = cells(lines[0])[1:]
    for tag, *rest in map(cells, lines[2:]):
        parts = rest if len(rest) == 1 else [
            cell if title == "Meaning" else f"{title}: {cell}" for title, cell in zip(titles, rest)]
        yield from (".TP", prose(tag), "\n.br\n".join(map(prose, parts)))


def convert(block: str) -> Iterator[str]:
    lines = block.split("\n")
    if block.startswith(("# ", "<!--")):
        return
    if block.startswith("#"):
        marks, title = block.replace("`", "").split(" ", 1)
        yield from (".SH" if marks == "##" else ".SS", literal(title))
    elif block.startswith("```"):
        yield from (".PP", ".RS 4", ".EX", *map(literal, lines[1:-1]), ".EE", ".RE")
    elif block.startswith("|"):
        yield from table(lines)
    else:
        yield from (".PP", prose(block))


def man_page(markdown: str) -> str:
    body = (line for block in BLOCK.findall(markdown) for line in convert(block))
    return "\n".join([HEAD, *body, TAIL, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markdown", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    options.output.write_text(man_page(options.markdown.read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()
