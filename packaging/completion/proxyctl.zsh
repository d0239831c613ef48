#compdef proxyctl

local context state state_descr line
local -A opt_args
local -a common
local -a commands=(
  'status:show workers, listeners, backends, cache, job queues and certificates'
  'top:show figures live'
  'reload:apply the config again'
  'upgrade:run the new binary'
  'reopen:open the log files again'
  'quit:finish requests, then exit'
  'stop:exit at once'
  'drain:take a server out of service'
  'enable:put a server back'
  'jobs:look at stored jobs, or change them'
  'explain:show which route takes a request, and why'
  'certificates:list the certificates, or renew one'
  'cache:purge responses from the cache'
)
local -a certificate_actions=(
  'renew:renew one now'
)
local -a cache_actions=(
  'purge:remove responses'
)
local -a actions=(
  'list:list jobs'
  'show:show one job'
  'retry:queue dead jobs again'
  'cancel:cancel a queued job'
  'purge:remove jobs'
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
  operands:explain)
    _arguments '(-X --method)'{-X,--method}'[the method]:method:(GET HEAD POST PUT PATCH DELETE OPTIONS)' \
      '*'{-H,--header}'[a header]:field: ' '--from[the address of the client]:address: ' \
      '--listener[the listener]:name: ' '(-c --config)'{-c,--config}'[read this config file]:file:_files' \
      '--json[print JSON]' '1:URL:_urls' ;;
  operands:certificates)
    _arguments '--json[print JSON]' '1::action:{_describe action certificate_actions}' '2:name: ' ;;
  operands:cache)
    (( CURRENT == 2 )) && { _describe action cache_actions; return }
    shift words
    (( CURRENT-- ))
    _arguments '(1 --tag --all)--prefix[every URL that starts with this]:URL:_urls' \
      '(1 --prefix --all)--tag[every response with this tag]:tag: ' '(1 --prefix --tag)--all[everything]' \
      '--json[print JSON]' '(--prefix --tag --all)1::URL:_urls' ;;
  operands:jobs)
    (( CURRENT == 2 )) && { _describe action actions; return }
    shift words
    (( CURRENT-- ))
    common=('--queue[only in this queue]:queue: ' '--json[print JSON]')
    local dead='(--state)--dead[only dead jobs]' in_state='(--dead)--state[only jobs in this state]:state:'
    case $words[1] in
      list)
        _arguments $common $dead "${in_state}(queued running done dead cancelled)" \
          '--limit[at most this many]:count: ' '1::queue: ' ;;
      retry) _arguments $common '(--all --dead)'{--all,--dead}'[every dead job]' '1::ID or queue: ' ;;
      purge) _arguments $common $dead "${in_state}(queued done dead cancelled)" '1::ID or queue: ' ;;
      show|cancel) _arguments $common '1:ID: ' ;;
    esac ;;
esac
