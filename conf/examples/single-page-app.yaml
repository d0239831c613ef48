# A built single-page app, and its API. /srv/www/current may be a symbolic link that each deploy switches.
listeners: [":80"]

route_defaults:
  compress: true
  response_headers:
    set: {X-Content-Type-Options: nosniff}

routes:
  - path: /api
    strip_prefix: true
    backend: 127.0.0.1:3000
    rate: 50/s

  # Assets have a hash in their names, so they never change. A missing asset gets 404 rather than index.html.
  - path: /assets
    files: /srv/www/current
    response_headers:
      on_success: {Cache-Control: "public, max-age=31536000, immutable"}

  # Any path with no file gets index.html, so that the app's own router handles it.
  - files: {root: /srv/www/current, fallback: index.html}
    response_headers:
      on_success: {Cache-Control: no-cache}
