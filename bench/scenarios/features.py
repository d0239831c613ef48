from ..cpu import CpuComparison
from ..model import Scenario
from ..workloads import WORKLOADS

SCENARIO = Scenario(
    "what an access log in a file adds to `small`, and what per-IP limits with slots add",
    ("proxyd", "proxyd-log-combined", "proxyd-log-json", "proxyd-limits"),
    CpuComparison(WORKLOADS["small"]).run,
    seconds=1,
    rounds=7,  # The differences are small beside the noise.
)
