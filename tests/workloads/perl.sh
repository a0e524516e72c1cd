#!/bin/sh
# Perl indexing the words of its own library: hashes, arrays and short strings.
PERL_HASH_SEED=0 exec "$@" perl "$(dirname "$0")/perl-input.pl"
