from ..cpu import CpuComparison, cpu_scenario, whole_turns
from ..h2load import h2load

SCENARIO = cpu_scenario(
    "1 KiB responses over HTTP/2 with TLS 1.3, on 16 connections of 8 streams",
    CpuComparison(whole_turns(lambda load: h2load(load, "h2", "--clients=16", "--max-concurrent-streams=8",
                                                  f"--duration={load.seconds}")), tls=True),
)
