// The data that profctl embeds in the page. Times are nanoseconds from the start of the recording.

type Unit = "count" | "bytes" | "nanoseconds";

interface ReportData {
  title: string;
  command: string;
  recorded: number | null; // milliseconds since the epoch
  version: string;
  by: string; // what a row is: "function", "line", ...
  names: { text: string[]; object: number[]; place: string[] };
  objects: string[];
  profiles: ProfileData[];
  phases: Phase[];
  usage: Usage; // of all phases together
  threads: ThreadUsage[];
  timelines: Timeline[];
  notes: string[];
  baseline: { title: string; phases: { number: number; label: string }[] } | null;
}

interface ProfileData {
  kind: string;
  approximate: boolean; // its stacks were worked out from a call graph
  tree: { depth: number[]; name: number[] }; // in preorder, for this run and the baseline alike
  metrics: MetricData[];
  samples: Samples;
  baseline: Samples | null;
}

interface MetricData {
  name: string;
  unit: Unit;
  kind: "counter" | "level" | "peak" | "calls";
  preferred: boolean;
  estimated: boolean;
  notes: string[];
  totals?: Record<string, { name: number[]; total: number[] }>; // a graph's, by phase number
  diff?: Diff;
}

interface Samples {
  per: number;
  step: number[]; // from the previous sample's node to this one's
  phase: number[]; // its number
  size: number[]; // the upper bound of its size class, or 0
  values: Record<string, number[]>;
  phase_values: Record<string, number[]>; // for levels: as the sample's own phase had it
}

interface Diff {
  noise: boolean; // the change in the total may be chance
  baseline_notes: string[];
  findings: string[];
  warnings: string[];
  causes: { name: number; cause: string; noise: boolean }[];
}

interface Usage {
  wall: number | null;
  user: number | null;
  system: number | null;
  waiting: number | null;
  blocked: number | null;
  parallelism: number | null;
  allocator: number | null;
  program: number | null;
  allocator_calls: number | null;
  allocator_mean: number | null;
  calls: number | null;
  instructions_per_call: number | null;
}

interface Phase {
  number: number;
  label: string;
  start: number;
  end: number;
  usage: Usage;
  memory: MemorySplit | null;
}

interface ThreadUsage {
  phase: number; // 0 for all phases together
  pid: number;
  tid: number;
  name: string;
  usage: Usage;
}

interface MemorySplit {
  resident: number;
  live: number;
  slack: number;
  anonymous: number;
  stacks: number;
  files: number;
  shared: number;
  agent: number;
  slack_has_untracked: boolean;
  slack_has_anonymous: boolean;
}

interface Series {
  first: number;
  unit: number;
  values: number[];
}

// One process in one phase. Times inside it count from its own start.
interface Timeline {
  pid: number;
  process: string;
  phase: number;
  start: number;
  duration: number;
  bucket: number;
  series: Partial<Record<"allocs" | "bytes" | "live" | "resident", Series>>;
  threads: TimelineThread[];
  marks: { time: number; label: string }[];
}

interface TimelineThread {
  tid: number;
  count: number;
  name: string;
  start: number;
  end: number;
  started: boolean;
  user: number;
  system: number;
  blocks?: { start: number; duration: number }[];
  series: Partial<Record<"alive" | "running" | "waiting", Series>>;
}
