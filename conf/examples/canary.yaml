# Sends 5% of users to a new release. To widen it, change the shares and reload: no user moves back.
listeners: [":80", {address: "127.0.0.1:9100", name: admin}]

backends:
  stable: 127.0.0.1:8000
  canary: 127.0.0.1:8001

routes:
  # The metrics by backend compare the two releases' errors and latency.
  - {listener: admin, metrics: true, access_log: false}
  # Testers choose the canary with a header.
  - {name: testers, when: {$http_x_canary: "1"}, backend: canary}
  - name: site
    backend: {stable: 95, canary: 5}
    split_by: $cookie_sessionid  # a session stays on one release
