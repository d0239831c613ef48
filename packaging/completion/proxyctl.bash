# shellcheck shell=bash

_proxyctl() {
  local current=$2 previous=$3 word words command=
  local commands="status top reload upgrade reopen quit stop drain enable"
  COMPREPLY=()
  case $previous in
    -s | --socket | -c | --config) compopt -o default 2>/dev/null; return 0 ;;
  esac
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ -z $command && " $commands " == *" $word "* ]] && command=$word
  done
  case $command in
    "") words="$commands -s --socket -c --config -h --help -V --version" ;;
    status) words="--json -h --help" ;;
    *) words="-h --help" ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _proxyctl proxyctl
