# Allocation-heavy Perl: parses log lines into records, groups them, and prints them again.
use strict;
use warnings;
use Data::Dumper;

my $total = 0;
for my $round (1 .. 4) {
    my @lines = map { sprintf 'user%d GET /item/%d?tags=a,b%d %d', $_ % 997, $_, $_ % 13, $_ % 500 } 1 .. 30000;
    my %by_user;
    for (@lines) {
        my ($user, $path, $tags, $time) = /^(\w+) GET ([^?]+)\?tags=(\S+) (\d+)$/;
        push @{ $by_user{$user} }, { path => $path, tags => [ split /,/, $tags ], time => $time };
    }
    $total += length Dumper(\%by_user);
}
print "$total\n";
