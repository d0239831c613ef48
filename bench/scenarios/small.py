from ..cpu import CpuComparison, cpu_scenario, whole_turns
from ..wrk import wrk

SCENARIO = cpu_scenario(
    "1 KiB responses on 128 keep-alive connections",
    CpuComparison(whole_turns(lambda load: wrk(load, "--connections=128"))),
)
