# An API that pages on other origins may call, with a rate for each API key.
listeners: [":80"]

routes:
  - {path: /public, cors: "*", backend: 127.0.0.1:8000}
  - cors:
      origins: ["https://app.example.com", "https://*.preview.example.com"]
      credentials: true      # those pages may send cookies
      expose: [Retry-After]  # and may read this header of a 429
    rate: 600/m
    burst: 20
    rate_key: $http_x_api_key
    backend: 127.0.0.1:8000
