#!/bin/sh
# GDB reading the C library's debug information, partly on several threads.
exec "$@" gdb -nx -batch -iex 'set debuginfod enabled off' -readnow "$(cc -print-file-name=libc.so.6)"
