# Each folder named here is one library, and may include only from the rows above its own. `./dev lint` reads this
# list. A folder that is not named belongs to the nearest parent that is.
set(layer_rows
    "core/base"
    "core/os"
    "core/io core/ipc"
    "protocol/http"
    "protocol/http1 protocol/http2"
    "config"
    "services/tls services/telemetry services/control services/limits services/balance"
    "services/dns services/spool"
    "request/routing"
    "handlers/backend handlers/files handlers/compress"
    "handlers/jobs"
    "frontend"
    "process/child"
    "process/worker process/runner process/master"
    "process/cmd")

foreach(row IN LISTS layer_rows)
  separate_arguments(row)
  foreach(layer IN LISTS row)
    add_subdirectory(${layer})
  endforeach()
endforeach()
