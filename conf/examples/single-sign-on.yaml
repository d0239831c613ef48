# One login for several applications, by Authelia on port 9091. docs/access.md also shows oauth2-proxy.
listeners: [":80", {address: ":443", tls: auto}]

backends:
  authelia: {servers: [127.0.0.1:9091], response_timeout: 10s}

# Every route needs a login unless it says otherwise, so a new route cannot be left open by mistake.
route_defaults:
  auth:
    forward:
      backend: authelia
      path: /api/authz/forward-auth
      copy_headers: [Remote-User, Remote-Groups, Remote-Email, Remote-Name]

routes:
  - {host: auth.example.com, auth: off, backend: authelia}
  - {host: wiki.example.com, backend: 127.0.0.1:8000}
  - {host: files.example.com, files: {root: /srv/share, listing: true}}
