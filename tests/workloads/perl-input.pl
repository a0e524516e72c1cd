use Config;
use File::Find;

my @files;
find({ wanted => sub { push @files, $_ if /\.pm$/ }, no_chdir => 1 }, "$Config{privlib}/");
my %index;
for my $file (sort @files) {
    open my $in, "<", $file or die;
    while (<$in>) { push @{ $index{ lc $_ } }, "$file:$." for /\w+/g }
}
print scalar(keys %index), "\n";
