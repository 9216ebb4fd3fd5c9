<?php
// A fiber, a fork, and the time limit, which PHP keeps by SIGPROF.
function churn($sum) {
    for ($i = 0; $i < 3000000; $i++)
        $sum = ($sum * 31 + $i) % 1009;
    return $sum;
}

if (pcntl_fork() == 0)
    exit(churn(1) % 100);
pcntl_wait($status);
$fiber = new Fiber(fn() => print(churn($status) . "\n"));
$fiber->start();
set_time_limit(1);
while (true)
    churn(2);
