// Workers, a child process, a signal, and V8's own SIGPROF profiler.
const { execFileSync } = require("child_process");
const { Session } = require("inspector");
const { Worker, isMainThread, parentPort } = require("worker_threads");

if (isMainThread) {
  const session = new Session();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.start");
  console.log(execFileSync("echo", ["child"]).toString());
  const signalled = new Promise((done) => process.once("SIGUSR2", done));
  process.kill(process.pid, "SIGUSR2");
  const sums = [0, 1].map(() => new Promise((done) => new Worker(__filename).on("message", done)));
  Promise.all([signalled, ...sums]).then((results) => {
    session.post("Profiler.stop", (_, { profile }) => console.log(results, !!profile.samples.length));
  });
} else {
  parentPort.postMessage(Buffer.alloc(16 << 20, 3).reduce((sum, byte) => (sum * 31 + byte) | 0));
}
