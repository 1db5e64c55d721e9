#!/bin/bash
sed -i 's/^port = .*/port = 9090/' app.ini
