# Uploads that take minutes to process, and webhooks that must survive an outage. See docs/jobs.md.
listeners: [":8080"]

backends:
  app:
    servers: [127.0.0.1:8000]
    slots: 8                      # the application's threads; jobs take at most half

jobs:
  uploads:
    backend: app
    max_body: 64MiB
    max_store: 4GiB               # one client address may use a quarter of this
  webhooks:
    backend: app
    status_path: off              # the sender never asks for a job's status
    accept_status: 200
    idempotency_header: X-GitHub-Delivery

routes:
  - {path: /upload, methods: POST, job: uploads}
  - {path: /hooks/github, methods: POST, job: webhooks}
  - backend: app
