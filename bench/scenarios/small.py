from ..cpu import cpu_scenario
from ..wrk import wrk

SCENARIO = cpu_scenario(
    summary="1 KiB responses on 128 keep-alive connections",
    response_bytes=1024,
    drive=lambda load: wrk(load, "--connections=128"),
)
