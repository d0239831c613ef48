# WordPress in /srv/wordpress, under Debian's PHP-FPM. `adduser proxyd www-data` lets proxyd use FPM's socket.
# Debian's WordPress package has links out of its root, so it needs `links_to: [/usr/share/javascript]` too.
listeners: [":80"]

backends:
  fpm:
    servers: [unix:/run/php/php-fpm.sock]
    protocol: fastcgi
    slots: 5  # pm.max_children; further requests wait in proxyd's queue, which sheds overload

route_defaults:
  # WordPress puts /index.php/ in the permalinks that it offers, unless this names a server that it knows.
  params: {SERVER_SOFTWARE: proxyd (like nginx)}
  # Pages are left out. They show tokens beside text that other sites choose, so compression would leak them.
  compress: {types: [text/css, text/javascript, application/javascript, image/svg+xml]}
  response_headers:
    set: {X-Content-Type-Options: nosniff}

routes:
  # A `files` route runs nothing, so a script that gets into this folder is neither run nor served.
  - path: /wp-content/uploads
    files: /srv/wordpress
    response_headers:
      on_success: {Cache-Control: "public, max-age=86400"}

  # xmlrpc.php is another way to guess passwords. Remove it here if you use Jetpack or the mobile apps.
  - path: [/xmlrpc.php, /wp-config.php, /wp-content/debug.log, /wp-admin/includes]
    respond: 403

  # Other scripts include these, and no browser asks for them.
  - path_regex: '^/wp-includes/[^/]+\.php$'
    respond: 403

  # With `path_exact`, /wp-login.php/x would escape the rate.
  - path: /wp-login.php
    methods: POST
    rate: 10/m
    php: &site {root: /srv/wordpress, backend: fpm}

  # A path with no file, such as a permalink or /wp-json, goes to index.php.
  - php: *site
    max_body: 64MiB  # raise post_max_size and upload_max_filesize in php.ini to match
