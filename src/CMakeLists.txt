# Each folder named here is one library, and may include only from the rows above its own. `./dev lint` reads
# this list. A folder that is not named belongs to the nearest parent that is.
set(layer_rows
    "core/base"
    "core/os"
    "core/io core/ipc"
    "protocol/http"
    "protocol/http1 protocol/http2"
    "protocol/cgi"
    "config"
    "services/tls services/telemetry services/control services/limits services/balance"
    "services/dns services/spool services/certificates services/cache services/redis"
    "services/fleet"
    "request"
    "request/routing"
    "handlers/access_control handlers/access_log handlers/backend handlers/bandwidth handlers/buffering
     handlers/compress handlers/cors handlers/files handlers/forwarding handlers/grpc handlers/headers
     handlers/https handlers/local handlers/rate_limit handlers/reroute handlers/rewrite"
    "handlers/auth handlers/cache handlers/cgi handlers/jobs handlers/metrics"
    "handlers"
    "frontend"
    "process/child"
    "process/worker process/runner process/manager process/master"
    "process/cmd")

foreach(row IN LISTS layer_rows)
  separate_arguments(row UNIX_COMMAND "${row}")
  foreach(layer IN LISTS row)
    add_subdirectory(${layer})
  endforeach()
endforeach()
