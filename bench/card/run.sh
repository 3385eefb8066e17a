#!/usr/bin/env bash
# Builds and runs the microbenchmarks on a card, and writes what they measure to $OUT.
set -u
cd "$(dirname "$0")" || exit
bin=$(mktemp -d)
trap 'rm -r "$bin"' EXIT
for name in resources patterns; do nvcc -O2 -arch=native "$name.cu" -o "$bin/$name" & done
nvcc -O2 -std=c++20 -arch=sm_90a units.cu -o "$bin/units" &
wait
counters=(ncu --clock-control none --csv --page raw --print-units base --metrics)
{
  timeout 15 "$bin/resources"
  timeout 10 "$bin/units"
  timeout 10 "${counters[@]}" gpu__time_duration.sum "$bin/units" cold
  timeout 10 "${counters[@]}" gpu__time_duration.sum "$bin/resources" least
  timeout 10 "${counters[@]}" "$(echo l1tex__data_{pipe_lsu_wavefronts,bank_conflicts_pipe_lsu}_mem_shared_op_{ld,st}.sum \
    l1tex__t_{requests,sectors}_pipe_lsu_mem_global_op_{ld,st}.sum | tr ' ' ,)" --cache-control none "$bin/patterns"
} >"${OUT:-.}/card.txt" 2>&1
