#compdef stoker
# Completion of stoker for zsh. It asks stoker itself, so it knows the options of the version that is there.

_stoker() {
  local -a answer
  answer=(${(f)"$(print -rl -- "${(@)words[2,CURRENT-1]}" "$PREFIX" | ${~words[1]} complete 2>/dev/null)"})
  compset -P 1 '--[^=]#='
  case $answer[1] in
    :files) _files ;;
    :folders) _files -/ ;;
    *)
      answer=(${${answer//:/\\:}/$'\t'/:})
      _describe stoker answer
      ;;
  esac
}

# From $fpath this file is the function; sourced, it has to be registered.
if [[ $funcstack[1] == _stoker ]]; then _stoker; else compdef _stoker stoker; fi
