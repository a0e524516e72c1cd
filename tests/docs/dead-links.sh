#!/usr/bin/env bash
# dead-links.sh FOLDER: prints the links of its pages that lead to no file or no heading.
set -euo pipefail
cd "$1"

# shellcheck disable=SC2016 # the backticks are a fence
prose() { sed '/^```/,/^```/d' "$1"; }
anchors() { prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/; p }'; }

for page in *.md; do
  for link in $(prose "$page" | grep -oP '\]\(\K(?!https?:)[^)]+'); do
    file=${link%%#*}
    file=${file:-$page}
    if [[ ! -e $file ]] || { [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); }; then
      echo "$page: $link"
    fi
  done
done
