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

  # These have a hash in their names, so they never change. A missing one is a 404, and not the app's page.
  - path: /assets
    files: /srv/www/current
    response_headers:
      on_success: {Cache-Control: "public, max-age=31536000, immutable"}

  # Any other path is for the app's own router.
  - files: {root: /srv/www/current, fallback: index.html}
    response_headers:
      on_success: {Cache-Control: no-cache}
