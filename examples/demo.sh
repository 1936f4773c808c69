#!/bin/sh
# Enrols three synthetic voices in a throwaway store, and asks about four calls.
set -eu
cd "$(dirname "$0")"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export TIMBREL_STORE="$folder/voices.db"

# Runs a command, and stops unless it exits as it should: 0 accepted, 1 not accepted.
step() {
    expected=$1
    printf '\n# %s\n' "$2"
    shift 2
    echo "\$ timbrel $*"
    timbrel "$@" && status=0 || status=$?
    [ "$status" = "$expected" ] || { echo "expected exit status $expected, got $status"; exit 1; }
}

step 0 "Enrol three voices (all of them synthetic)" enroll --from voices
step 0 "A true claim" verify ada calls/ada.opus
step 1 "A false claim" verify ada calls/cleo.opus
step 0 "Who is this?" identify calls/ben.opus
step 1 "A stranger" identify calls/stranger.opus
