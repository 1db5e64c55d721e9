#!/bin/bash
if diff <(printf '3\n') /app/count.txt; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
