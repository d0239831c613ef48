from ..cpu import CpuComparison, cpu_scenario, whole_turns
from ..wrk import wrk

SCENARIO = cpu_scenario(
    "1 KiB responses on 128 keep-alive connections with TLS 1.3",
    CpuComparison(whole_turns(lambda load: wrk(load, "--connections=128")), tls=True),
    seconds=2,  # so that the handshakes are a small part of a turn
    rounds=4,
)
