{
  "workers": 1,
  "io": "io_uring",
  "control": "control.sock",
  "state_dir": "state",
  "log": {
    "access": "off"
  },
  "listeners": [
    {
      "address": "127.0.0.1:8080",
      "tls": false
    }
  ],
  "routes": [
    {
      "php": {
        "root": "www",
        "backend": "unix:fpm.sock"
      }
    }
  ]
}
