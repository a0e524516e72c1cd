#!/bin/sh
# Graphviz reading a large graph and walking it: small records in splay trees.
# shellcheck disable=SC2016
awk 'BEGIN { print "digraph {"; for (i = 2; i < 150000; i++) print int(i / 3), "->", i; print "}" }' |
  "$@" gvpr 'BEGIN { int sum; } N { sum += $.degree; } END { print(sum); }'
