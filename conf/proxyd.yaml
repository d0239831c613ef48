# proxyd in front of one application server. Check changes with `proxyd -t -c FILE`, and apply them with
# `proxyctl reload`. docs/configuration.md describes every key. Keys that are commented out show their defaults.

# workers: auto             # one for each usable core
# io: auto                  # io_uring where it is allowed, else epoll
# shutdown_timeout: 25s     # how long requests have to finish on quit

listeners:
  - ":8080"                 # every interface; or 127.0.0.1:8080, "[::1]:8080", unix:/run/proxyd/http.sock
  # For HTTPS, listen on ":80" and {address: ":443", tls: auto}, and give the route a `host`.

log:
  access: stdout            # or a path, or off
  error: stderr             # or a path
  # level: info

clients:
  header_timeout: 10s       # how long a client has to send all of its headers
  max_body: 100MiB          # a larger upload gets 413; off for no limit
  # idle_timeout: 75s       # how long a connection may be idle between requests
  # trusted_proxies: []     # behind a load balancer, list its addresses so that X-Forwarded-For is used

backends:
  app:
    servers:
      - 127.0.0.1:8000      # or a host name, a URL, unix:/run/app.sock
    response_timeout: 60s   # a server that makes no progress for this long gives 504
    # keepalive: 1s         # how long idle connections are kept; stay under the server's own idle timeout

routes:
  - backend: app
    # buffer_request: true  # false streams uploads to the application as they arrive
