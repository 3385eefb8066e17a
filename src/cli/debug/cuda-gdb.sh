#!/bin/sh
# The cuda-gdb that programs below the command find on PATH.
exec "$(dirname "$0")/../../bin/drywarp" debug --as-gdb "$@"
