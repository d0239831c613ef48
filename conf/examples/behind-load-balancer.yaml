# Behind a load balancer that terminates TLS and sends X-Forwarded-For and X-Forwarded-Proto.
listeners:
  - ":8080"  # for a TCP balancer, use {address: ":8080", proxy_protocol: true}
  - {address: ":9100", name: operations}

clients:
  trusted_proxies: [10.0.0.0/8]
  trusted_fields: [X-Forwarded-For, X-Forwarded-Proto]  # only headers that the balancer itself writes
  per_ip: {rate: 100/s, burst: 200}  # applies to the real client, not the balancer

# On quit, proxyd keeps serving for this long while /ready answers 503. Allow the balancer time to notice.
shutdown_delay: 15s

log: {format: json}

routes:
  - {listener: operations, path_exact: /metrics, allow: [loopback, private], metrics: true, access_log: false}
  - {listener: operations, respond: 404}
  - {path_exact: /ready, ready: true, access_log: false}
  - {scheme: http, redirect: "https://$host$request_uri"}
  - backend: 127.0.0.1:8000
