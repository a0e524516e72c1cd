#!/bin/sh
# Clang on template-heavy code: deep stacks through two very large libraries.
exec "$@" "$(readlink -f "$(command -v clang)")" -c -O0 "$(dirname "$0")/compiler-input.cpp" -o /dev/null
