#!/bin/sh
# jq building, printing, parsing and grouping records: reference-counted values.
exec "$@" jq -n '[range(120000) | {id: ., name: "user-\(. % 977)", tags: [. % 7, . % 13]}]
    | tojson | fromjson | group_by(.name) | map(map(.tags | add) | add) | max'
