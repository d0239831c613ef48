# Behind a balancer that ends TLS and sends X-Forwarded-For and X-Forwarded-Proto.
listeners:
  - ":8080"  # for one that works at the TCP level: {address: ":8080", proxy_protocol: true}
  - {address: ":9100", name: operations}

clients:
  trusted_proxies: [10.0.0.0/8]
  trusted_fields: [X-Forwarded-For, X-Forwarded-Proto]  # only those that the balancer itself writes
  per_ip: {rate: 100/s, burst: 200}  # for the real client

# On quit, /ready says 503 for this long first. Make it longer than the balancer needs to notice.
shutdown_delay: 15s

log: {format: json}

routes:
  - {listener: operations, path_exact: /metrics, allow: [loopback, private], metrics: true, access_log: false}
  - {listener: operations, respond: 404}
  - {path_exact: /ready, ready: true, access_log: false}
  - {scheme: http, redirect: "https://$host$request_uri"}
  - backend: 127.0.0.1:8000
