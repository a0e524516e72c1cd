#!/bin/sh
# Bash running its own builtins: word lists and short strings, which it copies over and over.
# shellcheck disable=SC2016
exec "$@" bash -c 'declare -A seen; count() { local key=${1//1/x}; ((seen[$key]++)); }
  for ((i = 0; i < 40000; i++)); do count "key$((i % 977))"; done; echo ${#seen[@]}'
