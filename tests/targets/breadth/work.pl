# Threads, a fork, and a profiling timer of its own.
use strict;
use threads;
use Time::HiRes qw(setitimer ITIMER_PROF);

sub churn {
    my ($sum, $bytes) = (shift, 8 << 20);
    $sum += length(my $text = "x" x $bytes);
    $sum = ($sum * 31 + $_) % 1009 for 1 .. 500000;
    return $sum;
}

exit churn(1) % 100 unless fork;
wait;
print "$? @{[map { $_->join } map { threads->create(\&churn, $_) } 1 .. 3]}\n";
my $ticks = 0;
$SIG{PROF} = sub { $ticks++ };
setitimer(ITIMER_PROF, 0.01, 0.01);
1 until $ticks >= 5;
setitimer(ITIMER_PROF, 0);
