#!/bin/sh
# Graphviz laying out a graph: much computation between its allocations.
awk 'BEGIN { print "digraph {"; for (i = 2; i < 4000; i++) print int(i / 3), "->", i; print "}" }' |
  "$@" dot -Tsvg -o /dev/null
