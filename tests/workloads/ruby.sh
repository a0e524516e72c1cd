#!/bin/sh
# Ruby lexing its own library: strings and arrays under a garbage collector.
files='Dir[RbConfig::CONFIG["rubylibdir"] + "/*.rb"].sort'
exec "$@" ruby --disable-gems -rrbconfig -rripper -e "p $files.sum { Ripper.lex(File.read(_1)).size }"
