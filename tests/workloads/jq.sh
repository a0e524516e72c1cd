#!/bin/sh
# jq building, printing, parsing and grouping records: reference-counted values.
records='[range(120000) | {id: ., name: "user-\(. % 977)", tags: [. % 7, . % 13]}]'
exec "$@" jq -n "$records | tojson | fromjson | group_by(.name) | map(map(.tags | add) | add) | max"
