# See proxyd.yaml(5). Check changes with `proxyd -t`, and apply them with `proxyctl reload`.

listeners:
  - address: ":8080"        # every interface; or ":80", 127.0.0.1:8080, unix:/run/proxyd/http.sock
    name: http              # takes the socket of proxyd.socket, if that is enabled
  # For HTTPS, listen on ":80" and {address: ":443", tls: auto}, and give the route a `host`.

log:
  access: /var/log/proxyd/access.log
  error: /var/log/proxyd/error.log

backends:
  app:
    servers:
      - 127.0.0.1:8000      # your application: an address, a host name or unix:/run/app.sock

routes:
  - backend: app
