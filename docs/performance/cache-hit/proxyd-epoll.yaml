{
  "workers": 1,
  "io": "epoll",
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
  "backends": {
    "origin": {
      "servers": [
        "127.0.0.1:9000"
      ],
      "dispatch": "loop",
      "slots": "off",
      "queue": {
        "size": 1024,
        "order": "adaptive"
      }
    }
  },
  "routes": [
    {
      "backend": "origin",
      "cache": true
    }
  ]
}
