#!/bin/bash
# Runs a command without exec, as a site's start script does.
echo "starting $1"
"$@"
status=$?
echo "$1 has ended with status $status"
exit "$status"
