# `touch /srv/app/maintenance` shows everyone but staff a page with status 503. Remove the file to reopen.
listeners: [":80"]

routes:
  - {path_exact: /maintenance.html, internal: true, files: /srv/app/errors}
  - {name: office, client: [192.0.2.0/24], backend: 127.0.0.1:8000}
  - name: maintenance
    when_file: /srv/app/maintenance
    unless: {$cookie_bypass: choose-a-long-secret}  # for staff outside the office
    respond: 503
    reroute_on: {503: /maintenance.html}
    response_headers: {set: {Retry-After: 600}}
  - backend: 127.0.0.1:8000
