"""A run's figures, for the report."""
from dataclasses import astuple

from ..report import table
from .ledger import Ledger
from .store import BOUNDS
from .usage import MOST_GROWTH, Usage

MOST_FAULTS_SHOWN = 20


def outcome_rows(ledger: Ledger) -> list[tuple[str, ...]]:
    return [("Clients", "Right", "Failed near a kill", "Failed otherwise", "Wrong"),
            *((kind, *(f"{count:,}" for count in astuple(tally)))
              for kind, tally in sorted(ledger.tallies.items()))]


def usage_rows(usages: dict[str, Usage]) -> list[tuple[str, ...]]:
    return [("At rest after", *(f"{part.capitalize()}, KiB" for part in MOST_GROWTH),
             "Descriptors: master, workers, runner"),
            *((name, *(f"{usage.memory[part] >> 10:,}" for part in MOST_GROWTH),
               ", ".join(map(str, usage.descriptors.values()))) for name, usage in usages.items())]


def cache_rows(ledger: Ledger) -> list[tuple[str, ...]]:
    return [("Responses on cached routes", "Count"),
            *((result, f"{count:,}") for result, count in sorted(ledger.cache.results.items()))]


def details(ledger: Ledger, usages: dict[str, Usage]) -> str:
    totals = (f"{ledger.checked_bytes / 2**30:.1f} GiB checked. {ledger.jobs_accepted:,} jobs accepted, and "
              f"{ledger.jobs_right:,} with the right result. Faults: {len(ledger.faults):,}.")
    peaks = " ".join(f"The peak of {part} was {ledger.cache.peaks[part] >> 10:,} KiB of {bound >> 10:,}."
                     for part, bound in BOUNDS.items())
    faults = "\n".join(f"- {fault}" for fault in ledger.faults[:MOST_FAULTS_SHOWN])
    tables = (table(usage_rows(usages)), table(cache_rows(ledger)))
    return "\n\n".join(filter(None, (*tables, peaks, totals, faults)))
