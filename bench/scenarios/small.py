from ..model import Scenario
from ..wrk import wrk

SCENARIO = Scenario(
    summary="1 KiB responses on 128 keep-alive connections",
    response_bytes=1024,
    drive=lambda load: wrk(load, "--connections=128"),
)
