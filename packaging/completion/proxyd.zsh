#compdef proxyd

_arguments \
  '(-c --config)'{-c,--config}'[read this config file]:file:_files' \
  '(-t --test)'{-t,--test}'[only check the config]' \
  '(-T --dump)'{-T,--dump}'[check the config, and print it as it will be used]' \
  '*--listen[listen on this address]:address: ' \
  '*--domain[serve HTTPS for this name]:name:_hosts' \
  '*--to[send requests to this server]:address: ' \
  '--files[serve the files in this folder]:folder:_directories' \
  '--workers[run this many workers]:count: ' \
  '--io[choose the event loop]:loop:(auto io_uring epoll)' \
  '--control[listen for proxyctl here]:socket:_files' \
  '--state-dir[keep spool files, the cache, jobs and certificates here]:folder:_directories' \
  '(- *)'{-h,--help}'[print a summary]' \
  '(- *)'{-V,--version}'[print the version]'
