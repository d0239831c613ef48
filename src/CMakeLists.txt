# One folder is one library, and includes only from the rows above it. `./dev lint` reads this list.
set(layer_rows
    "base"
    "os http"
    "config io ipc"
    "http1 http2 tls routing compress"
    "telemetry control limits balance"
    "net child"
    "backend files"
    "jobs"
    "proxy"
    "worker runner master"
    "cmd")

foreach(row IN LISTS layer_rows)
  separate_arguments(row)
  foreach(layer IN LISTS row)
    add_subdirectory(${layer})
  endforeach()
endforeach()
