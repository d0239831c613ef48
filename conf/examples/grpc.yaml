# A gRPC service beside a web site, on one port. gRPC's clients use HTTP/2, which every listener offers.
listeners: [":8080"]

log:
  # A call that its server ends with an error still has the HTTP status 200.
  format: '$remote_addr [$time_local] "$request" $status grpc=$grpc_status $request_time'

backends:
  orders:
    servers: [127.0.0.1:50051, 127.0.0.1:50052]  # each call is balanced by itself
    protocol: http2
    health: {grpc: shop.Orders}  # asks the standard health service; `true` asks about the whole server
    keepalive: 1m                # gRPC servers keep idle connections, so proxyd can too
    stream_timeout: 10m          # ends a call with no message for this long; pings do not count

routes:
  # A call's path is /PACKAGE.SERVICE/METHOD.
  - {path: /shop.Orders, backend: orders}
  - backend: 127.0.0.1:8000
