# shellcheck shell=bash

_proxyctl() {
  local current=$2 previous=$3 word words command='' action=''
  local commands="status top reload upgrade reopen quit stop drain enable jobs explain certificates cache"
  local actions="list show retry cancel purge"
  COMPREPLY=()
  case $previous in
    -s | --socket | -c | --config) compopt -o default 2>/dev/null; return 0 ;;
    --queue | --limit | -X | --method | -H | --header | --from | --listener | --prefix | --tag) return 0 ;;
  esac
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $command == jobs && -z $action && " $actions " == *" $word "* ]] && action=$word
    [[ $command == certificates && $word == renew ]] && action=$word
    [[ $command == cache && $word == purge ]] && action=$word
    [[ -z $command && " $commands " == *" $word "* ]] && command=$word
  done
  case $command:$action in
    :) words="$commands -s --socket -c --config -h --help -V --version" ;;
    certificates:) words="renew --json -h --help" ;;
    status: | certificates:renew) words="--json -h --help" ;;
    cache:) words="purge -h --help" ;;
    cache:purge) words="--prefix --tag --all --json -h --help" ;;
    explain:) words="-X --method -H --header --from --listener --json -h --help" ;;
    jobs:) words="$actions -h --help" ;;
    jobs:list) words="--queue --state --dead --limit --json -h --help" ;;
    jobs:retry) words="--queue --all --dead --json -h --help" ;;
    jobs:purge) words="--queue --state --dead --json -h --help" ;;
    jobs:*) words="--queue --json -h --help" ;;
    *) words="-h --help" ;;
  esac
  case $action:$previous in
    list:--state) words="queued running done dead cancelled" ;;
    purge:--state) words="queued done dead cancelled" ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _proxyctl proxyctl
