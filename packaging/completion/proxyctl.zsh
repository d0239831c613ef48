#compdef proxyctl

local context state state_descr line
local -A opt_args
local -a commands=(
  'status:show workers, listeners and backends'
  'top:show figures live'
  'reload:apply the config again'
  'upgrade:run the new binary'
  'reopen:open the log files again'
  'quit:finish requests, then exit'
  'stop:exit at once'
  'drain:take a server out of service'
  'enable:put a server back'
)

_arguments \
  '(-s --socket -c --config)'{-s,--socket}'[use this control socket]:socket:_files' \
  '(-s --socket -c --config)'{-c,--config}'[find the socket in this config file]:file:_files' \
  '(- *)'{-h,--help}'[print a summary]' \
  '(- *)'{-V,--version}'[print the version]' \
  '1: :->command' \
  '*:: :->operands' && return

case $state:$line[1] in
  command:*) _describe command commands ;;
  operands:status) _arguments '--json[print JSON]' ;;
  operands:(drain|enable)) _arguments '1:backend: ' '2:server: ' ;;
esac
