# Completion for yprof and yprof-host. Flags and names come from the installed commands themselves.

# _yprof_names HEADING: the names under the headings of `yprof list` that match.
_yprof_names() {
  "${COMP_WORDS[0]%-host}" list 2>/dev/null |
    awk -v heading="^($1)" '/^[^ ]/ { wanted = $0 ~ heading } wanted && /^  / { print $1 }'
}

# _yprof_offer WORDS: adds those that start with what is typed after its last comma.
_yprof_offer() {
  local word before=${typed%"${typed##*,}"}
  for word in $1; do
    [[ $before$word != "$typed"* ]] || COMPREPLY+=("$before$word")
  done
}

# _yprof_files KIND: adds what compgen finds, such as files or commands.
_yprof_files() {
  compopt -o filenames 2>/dev/null
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -A "$1" -- "$typed")
}

_yprof() {
  local typed=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${COMP_WORDS[0]}") name=
  COMPREPLY=()
  if [[ ${COMP_WORDS[0]} != *-host ]]; then
    if ((COMP_CWORD == 1)); then
      _yprof_offer "$("${command[@]}" --help | awk '/^  [a-z]+  / { print $1 }') --help --version"
      return
    fi
    name=${COMP_WORDS[1]}
    command+=("$name")
  fi

  if [[ $previous == -- ]]; then
    _yprof_files command
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    _yprof_files file
  elif [[ $typed == -* ]]; then
    _yprof_offer "$("${command[@]}" --help 2>/dev/null | grep -oE '^  (-., |    )--[a-z-]+' | cut -c7-)"
  else
    case $previous in
      --source) _yprof_offer "$(_yprof_names Sources)" ;;
      --sink) _yprof_offer "$(_yprof_names 'Stores|Batch sinks|Report sinks')" ;;
      --store) _yprof_offer "$(_yprof_names Stores)" ;;
      --format) _yprof_offer "$(_yprof_names 'Report sinks')" ;;
      --report) _yprof_offer "$(_yprof_names Reports)" ;;
      --weight) _yprof_offer "allocations bytes peak leaked lost" ;;
      --pid | -p) _yprof_offer "$(cd /proc && echo [0-9]*)" ;;
      --sites) _yprof_offer "own lines default" ;;
      --signal) _yprof_offer "USR1 USR2" ;;
      --set)
        compopt -o nospace 2>/dev/null
        _yprof_offer "$(_yprof_options)"
        ;;
      export) _yprof_offer "$(_yprof_names Exporters)" ;;
      list) _yprof_offer "$(_yprof_names .)" ;;
      report)
        _yprof_offer "$(_yprof_names Reports)"
        _yprof_files file
        ;;
    esac
    ((${#COMPREPLY[@]})) || _yprof_files file
  fi
}

# KEY= for the report or exporter that the command names. Listing a file would run it.
_yprof_options() {
  local owner=summary
  [[ $name != diff ]] || owner="diff"
  [[ $name != report && $name != export || ${COMP_WORDS[2]} == *[./]* ]] || owner=${COMP_WORDS[2]}
  "${COMP_WORDS[0]%-host}" list -- "$owner" 2>/dev/null | awk '/^  / { print $1 "=" }'
}

complete -F _yprof yprof yprof-host
