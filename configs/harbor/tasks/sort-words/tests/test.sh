#!/bin/bash
if diff <(printf 'apple\nfig\npear\n') /app/words.txt; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
