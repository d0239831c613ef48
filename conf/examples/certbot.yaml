# HTTPS with certificates that certbot manages, in place of automatic ones. Start proxyd with this config, and
# then run these once:
#
#   mkdir -p /var/www/acme
#   certbot certonly --webroot -w /var/www/acme -d example.com -d www.example.com --deploy-hook 'proxyctl reload'
listeners:
  - ":80"
  - address: ":443"
    tls:
      certificates:
        - cert: /etc/letsencrypt/live/example.com/fullchain.pem
          key: /etc/letsencrypt/live/example.com/privkey.pem
          optional: true  # the files do not exist until certbot's first run

routes:
  - {path: /.well-known/acme-challenge, files: /var/www/acme}
  - {host: www.example.com, redirect: "https://example.com$request_uri"}
  - {scheme: http, redirect: "https://$host$request_uri"}
  - backend: 127.0.0.1:8000
    compress: true
    response_headers:
      set: {Strict-Transport-Security: max-age=31536000}
