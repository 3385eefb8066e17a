#!/bin/sh
# Below the drywarp command, this takes the place of the NVIDIA tool whose name it has.
exec "${0%/*}/../../bin/drywarp" stand-in "${0##*/}" "$@"
