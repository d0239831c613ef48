from ..cpu import CpuComparison, cpu_scenario, whole_turns
from ..wrk import wrk

SCENARIO = cpu_scenario(
    "what an access log in a file adds to `small`, and what per-IP limits with slots add",
    CpuComparison(whole_turns(lambda load: wrk(load, "--connections=128"))),
    peers=("proxyd", "proxyd-log-combined", "proxyd-log-json", "proxyd-limits"),
    rounds=7,  # The differences are small beside the noise.
)
