# proxyd in front of one application server. Check changes with `proxyd -t -c FILE`, and apply them with
# `proxyctl reload`. Every key is described in docs/configuration.md; those commented out show their defaults.

# workers: auto             # one for each usable core
# io: auto                  # io_uring where it is allowed, else epoll
# shutdown_timeout: 25s     # for requests to finish on quit

listeners:
  - ":8080"                 # every interface; or 127.0.0.1:8080, "[::1]:8080", unix:/run/proxyd/http.sock

log:
  access: stdout            # or a path, or off
  error: stderr             # or a path
  # level: info

clients:
  header_timeout: 10s       # for a whole request head
  max_body: 100MiB          # a larger upload gets 413; off for no limit
  # idle_timeout: 75s       # between requests
  # trusted_proxies: []     # behind a load balancer, list it so that X-Forwarded-For is believed

backends:
  app:
    servers:
      - 127.0.0.1:8000      # or a host name, a URL, unix:/run/app.sock
    response_timeout: 60s   # without progress; then 504
    # keepalive: 1s         # keep it under the application server's own idle limit

routes:
  - backend: app
    # buffer_request: true  # false streams uploads to the application as they arrive
