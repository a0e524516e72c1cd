#!/bin/sh
# Perl indexing the words of its own library: hashes, arrays and short strings.
# shellcheck disable=SC2016
PERL_HASH_SEED=0 exec "$@" perl -e '
use Config; use File::Find;
my @files; find({ wanted => sub { push @files, $_ if /\.pm$/ }, no_chdir => 1 }, "$Config{privlib}/");
my %index;
for my $file (sort @files) {
    open my $in, "<", $file or die;
    while (<$in>) { push @{ $index{ lc $_ } }, "$file:$." for /\w+/g }
}
print scalar(keys %index), "\n";'
