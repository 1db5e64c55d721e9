#!/bin/bash
grep -c ^ERROR server.txt >count.txt
