"""A scenario for each workload."""
from argparse import Namespace
from dataclasses import replace
from functools import partial

from .cpu import CpuComparison
from .model import Report, Scenario, is_proxyd
from .server import BenchError
from .summary import EPOLL, IO_URING, Verdict, judge
from .workloads import WORKLOADS, Workload


def run(workload: Workload, peers: list[str], options: Namespace) -> Report:
    """A peer that cannot do the load's job is left out, so that one --peer serves for many loads."""
    able = [peer for peer in peers if is_proxyd(peer) or peer.partition("-")[0] in workload.rivals]
    if not able:
        raise BenchError(f"only proxyd and {', '.join(workload.rivals)} can take this load")
    report = CpuComparison(workload).run(able, options)
    assert report.costs is not None
    if judge(workload, report.costs) is not Verdict.MISSED:
        return report
    miss = f"- {IO_URING} misses its target of {workload.target_text}."
    return replace(report, passed=False, details=f"{report.details}\n{miss}".strip())


LOADS = {name: Scenario(workload.summary, (*workload.peers, IO_URING, EPOLL), partial(run, workload),
                        seconds=workload.seconds)
         for name, workload in WORKLOADS.items()}
