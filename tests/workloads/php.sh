#!/bin/sh
# PHP on malloc, as under any heap profiler: arrays, strings, JSON and regular expressions.
# shellcheck disable=SC2016
USE_ZEND_ALLOC=0 exec "$@" php -n -r 'for ($i = 0, $sum = 0; $i < 200000; $i++) {
  $row = json_decode(json_encode(["id" => $i, "tags" => explode("1", "a{$i}b")]), true);
  $sum += strlen(preg_replace("/[0-4]+/", "-", implode(",", $row["tags"])));
} echo $sum;'
