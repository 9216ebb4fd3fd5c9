# Threads, a fiber, a fork, a signal and a stack overflow.
def churn(seed) = ("x" * (8 << 20)).sum + (1..400_000).reduce(seed) { |sum, i| (sum * 31 + i) % 1009 }
def descend = descend + 1

signals = Queue.new
trap("USR1") { signals << "signal" }
Process.kill("USR1", Process.pid)
Process.wait(fork { exit(churn(1) % 100) })
p $?.exitstatus, signals.pop, (1..2).map { |i| Thread.new { churn(i) } }.map(&:value)
p Fiber.new { churn(4) }.resume
begin
  descend
rescue SystemStackError
  puts "overflow"
end
