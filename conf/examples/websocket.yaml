# A Node or uvicorn app with WebSockets and event streams. Neither needs a setting, and both survive reloads.
listeners: [":80"]

# How long old workers keep their open sockets after an upgrade.
drain_timeout: 4h

backends:
  app:
    servers: [127.0.0.1:3000, 127.0.0.1:3001]
    balance: ip_hash     # Socket.IO's long polling must keep reaching one server
    stream_timeout: 10m  # closes a stream that is silent for this long, so send pings more often
    health: {path: /healthz}

routes:
  - backend: app
