# shellcheck shell=bash

_proxyd() {
  local current=$2 previous=$3 words
  COMPREPLY=()
  case $previous in
    -c | --config | --control) compopt -o default 2>/dev/null; return 0 ;;
    --files | --state-dir) compopt -o dirnames 2>/dev/null; return 0 ;;
    --listen | --domain | --to | --workers) return 0 ;;
    --io) words="auto io_uring epoll" ;;
    *) words="-c --config -t --test -T --dump --listen --domain --to --files --workers --io --control
              --state-dir -h --help -V --version" ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _proxyd proxyd
