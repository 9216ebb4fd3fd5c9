-- Coroutines, errors that unwind, and a child process.
local function churn(sum)
  for round = 1, 4 do
    for i = 1, 1000000 do sum = (sum * 31 + i) % 1009 end
    coroutine.yield(sum + #string.rep(tostring(round), 8 * 2 ^ 20))
  end
end

for sum in coroutine.wrap(function() churn(1) end) do print(sum, pcall(error, "caught")) end
print(io.popen("echo child"):read("*a"))
