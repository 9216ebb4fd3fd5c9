%% Processes on several schedulers, and a port to a child process.
main(_) ->
    Self = self(),
    Work = fun(N) -> erlang:phash2(lists:sort([X * N rem 1009 || X <- lists:seq(1, 20000)])) end,
    Workers = [spawn(fun() -> Self ! {self(), Work(N)} end) || N <- lists:seq(1, 4)],
    io:format("~p ~s", [[receive {Worker, Sum} -> Sum end || Worker <- Workers], os:cmd("echo child")]).
