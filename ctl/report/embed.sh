#!/bin/sh
# Usage: embed.sh FILE...
# Prints a C initializer for each file: its folder and name, and its bytes as a string.
set -eu

for file in "$@"; do
    printf '{"%s/%s",\n' "$(basename "$(dirname "$file")")" "$(basename "$file")"
    od -An -v -tx1 "$file" | sed 's/ /\\x/g; s/.*/"&"/'
    printf '},\n'
done
