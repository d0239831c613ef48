"""A run's figures, for the report."""
from dataclasses import astuple

from ..report import table
from .census import MOST_GROWTH, Census
from .ledger import Ledger

MOST_FAULTS_SHOWN = 20


def outcome_rows(ledger: Ledger) -> list[tuple[str, ...]]:
    return [("Clients", "Right", "Failed near a kill", "Failed otherwise", "Wrong"),
            *((kind, *(f"{count:,}" for count in astuple(tally)))
              for kind, tally in sorted(ledger.tallies.items()))]


def census_rows(censuses: dict[str, Census]) -> list[tuple[str, ...]]:
    return [("At rest after", *(f"{part.capitalize()}, KiB" for part in MOST_GROWTH),
             "Descriptors: master, workers, runner"),
            *((name, *(f"{census.memory[part] >> 10:,}" for part in MOST_GROWTH),
               ", ".join(map(str, census.descriptors.values()))) for name, census in censuses.items())]


def details(ledger: Ledger, censuses: dict[str, Census]) -> str:
    totals = (f"{ledger.checked_bytes / 2**30:.1f} GiB checked. {ledger.jobs_accepted:,} jobs accepted, and "
              f"{ledger.jobs_right:,} with the right result. Faults: {len(ledger.faults):,}.")
    faults = "\n".join(f"- {fault}" for fault in ledger.faults[:MOST_FAULTS_SHOWN])
    return "\n\n".join(filter(None, (table(census_rows(censuses)), totals, faults)))
