# shellcheck shell=bash
# Completion of stoker for bash. It asks stoker itself, so it knows the options of the version that is there.

_stoker() {
  local current=${COMP_WORDS[COMP_CWORD]} words=() word answer
  # bash takes --name=value apart at the sign.
  [[ $current != = ]] || current=
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  mapfile -t answer < <(printf '%s\n' "${words[@]}" "$current" | "${COMP_WORDS[0]/#\~/$HOME}" complete 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    *) COMPREPLY=("${answer[@]%%$'\t'*}") ;;
  esac
}

complete -F _stoker stoker
