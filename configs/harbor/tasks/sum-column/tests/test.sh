#!/bin/bash
if diff <(printf '42\n') /app/total.txt; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
