from ..cpu import CpuComparison, cpu_scenario, whole_turns
from ..wrk import wrk

SCENARIO = cpu_scenario(
    "1 KiB responses, each on a new connection, 128 at once",
    CpuComparison(whole_turns(lambda load: wrk(load, "--connections=128", "--header=Connection: close"))),
)
