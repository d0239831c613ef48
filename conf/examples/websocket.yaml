# A Node or uvicorn app with WebSockets and event streams. Neither needs a setting, and both outlast reloads.
listeners: [":80"]

# How long old workers keep their open sockets after an upgrade.
drain_timeout: 4h

backends:
  app:
    servers: [127.0.0.1:3000, 127.0.0.1:3001]
    balance: ip_hash     # Socket.IO's long polling must keep reaching one server
    stream_timeout: 10m  # with no byte either way; send pings more often than this
    health: {path: /healthz}

routes:
  - backend: app
