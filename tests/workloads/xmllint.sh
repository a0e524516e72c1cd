#!/bin/sh
# libxml2 parsing and searching a document: a large tree that is built and then freed.
awk 'BEGIN { print "<rows>"; for (i = 0; i < 200000; i++) print "<row id=\"" i "\"><name>n" i % 977 "</name></row>"
  print "</rows>" }' | "$@" xmllint --xpath 'count(//row[name = "n7"])' -
