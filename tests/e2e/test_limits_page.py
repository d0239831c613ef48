"""docs/limits.md agrees with docs/configuration.md, which a unit test holds to the schema."""
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
# Quantities that bound nothing.
NO_LIMITS = {"accept_status", "status", "weight", "min", "interval", "rise", "fall", "failures", "for",
             "backoff", "shutdown_delay", "workers", "max_age"}


def rows(page):
    """The heading and the cells of each row that starts with a key."""
    heading = ""
    for line in (DOCS / page).read_text().splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif re.match(r"\| `[\w.\[\]]+` \|", line):
            yield heading, [cell.strip() for cell in line.strip("|").split("|")]


def reference():
    """The kind of value and the default of each key, by its full name."""
    prefixes = {"Top-level keys": ""}
    return {prefixes.get(heading, heading.strip("`") + ".") + cells[0].strip("`"): cells[1:3]
            for heading, cells in rows("configuration.md") if len(cells) == 4}


def test_every_limit_is_listed_with_its_default():
    limits = {key: default for key, (kind, default) in reference().items()
              if re.search("a (number|size|duration|rate)", kind) and key.split(".")[-1] not in NO_LIMITS}
    assert len(limits) > 40
    assert {cells[0].strip("`"): cells[1] for _, cells in rows("limits.md")} == limits
