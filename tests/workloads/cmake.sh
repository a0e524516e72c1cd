#!/bin/sh
# CMake interpreting a script: C++ strings and vectors, copied freely.
exec "$@" cmake -P "$(dirname "$0")/cmake-input.cmake"
