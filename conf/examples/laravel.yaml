# Laravel under Debian's PHP-FPM. `adduser proxyd www-data` lets proxyd use FPM's socket.
# /srv/app/current may be a symbolic link that each deploy switches.
listeners: [":80"]

backends:
  fpm:
    servers: [unix:/run/php/php-fpm.sock]
    protocol: fastcgi
    slots: 5  # pm.max_children; further requests wait in proxyd's queue, which sheds overload

route_defaults:
  response_headers:
    set: {X-Content-Type-Options: nosniff}

routes:
  # Vite puts a hash in each asset's name, so it never changes.
  - path: /build/assets
    files: /srv/app/current/public
    compress: true
    response_headers:
      on_success: {Cache-Control: "public, max-age=31536000, immutable"}

  # Uploads. `artisan storage:link` makes public/storage a link out of the root, which `links_to` allows.
  # A `files` route runs nothing, so an uploaded script is neither run nor served.
  - path: /storage
    files: {root: /srv/app/current/public, links_to: [/srv/app/shared/storage/app/public]}

  # This gives each page one URL, where Laravel would also show /about at /index.php/about.
  - path_prefix: /index.php
    respond: 404

  # A path with no file goes to index.php. The root is public/, so .env and vendor/ are out of reach.
  - php: {root: /srv/app/current/public, backend: fpm}
    max_body: 25MiB  # raise post_max_size and upload_max_filesize in php.ini to match
