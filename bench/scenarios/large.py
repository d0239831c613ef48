from ..cpu import OURS, CpuComparison, cpu_scenario, whole_turns
from ..wrk import wrk

SCENARIO = cpu_scenario(
    "256 KiB responses on 128 keep-alive connections, with the other proxies tuned for them",
    CpuComparison(whole_turns(lambda load: wrk(load, "--connections=128")), response_bytes=256 << 10),
    peers=("nginx", "haproxy-splice", "haproxy-buffers", "h2o", *OURS),
)
