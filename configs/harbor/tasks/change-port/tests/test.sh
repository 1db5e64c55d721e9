#!/bin/bash
if diff <(printf 'port = 9090\ntimeout = 8080\n') /app/app.ini; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
