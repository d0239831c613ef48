# Small limits for most of a site, and two routes for files of many gigabytes.
listeners: [":80"]

clients:
  max_body: 10MiB
buffers:
  disk: 50GiB  # for all buffered uploads together, under state_dir

routes:
  # proxyd receives the whole file first, so a slow client holds no thread of the application.
  - {path: /upload, max_body: 5GiB, response_timeout: 10m, backend: 127.0.0.1:8000}
  # The bytes go straight to a server that copes with slow clients itself, and use no disk here.
  - {path: /v2, max_body: off, buffer_request: false, backend: 127.0.0.1:5000}
  # The application checks who may download, and answers with X-Accel-Redirect: /protected/NAME.
  - path: /protected
    internal: true
    strip_prefix: true
    files: /srv/app/uploads
    bandwidth: {rate: 5MiB, after: 50MiB}
  - backend: 127.0.0.1:8000
