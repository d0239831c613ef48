# Django or Flask under `gunicorn --bind unix:/run/app/gunicorn.sock --workers 4 --threads 2`, with static files.
listeners: [":80"]

backends:
  app:
    servers: [unix:/run/app/gunicorn.sock]
    slots: 8  # workers × threads; further requests wait in proxyd's queue, which sheds overload

route_defaults:
  compress: true

routes:
  - path: /static
    strip_prefix: true
    files: /srv/app/static
    access_log: false
    response_headers:
      on_success: {Cache-Control: "public, max-age=86400"}

  - backend: app
    max_body: 25MiB
