# A site behind Cloudflare. Its addresses change now and then, so fetch them again from time to time, and reload:
#   curl -fsS -w '\n' https://www.cloudflare.com/ips-v4 https://www.cloudflare.com/ips-v6 > new && mv new cloudflare.txt
listeners: [{address: ":443", tls: true}]
certificates:
  - {cert: /etc/proxyd/origin.pem, key: /etc/proxyd/origin.key, optional: true}

clients:
  trusted_proxies: ["file:cloudflare.txt"]
  real_ip_header: CF-Connecting-IP  # logs, limits and `allow` then see the visitor
  trusted_fields: [X-Forwarded-Proto]

routes:
  - backend: 127.0.0.1:8000
