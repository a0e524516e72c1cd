#!/bin/sh
# GNU awk counting word pairs in the C++ headers: associative arrays of strings.
# shellcheck disable=SC2016
count='{ for (i = 1; i < NF; i++) pairs[tolower($i) " " $(i + 1)]++ }'
cat "/usr/include/c++/$(g++ -dumpversion)"/*/*.[ht]* | "$@" gawk "$count END { print asorti(pairs) }"
