// The data that profctl embeds in the page. Times are nanoseconds from the start of the recording.

type Unit = "count" | "bytes" | "nanoseconds";

interface ReportData {
  title: string;
  command: string;
  recorded: number | null; // milliseconds since the epoch
  version: string;
  processes: number;
  flags: string; // those that chose and filtered what it shows
  unfiltered: boolean; // costs are those of whole processes, undivided, like the timeline's
  sources: Record<number, Source> | null; // by name
  by: string; // what a row is: "function", "line", ...
  names: { text: string[]; object: number[]; place: string[] };
  objects: string[];
  profiles: ProfileData[];
  phases: Phase[];
  usage: Usage; // of all phases together
  threads: ThreadUsage[];
  timelines: Timeline[];
  sleeps: Sleep[];
  analyses: Record<number, Analysis>; // by phase number; 0 is all phases together
  baseline: string | null; // its title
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
  description: string;
  unit: Unit;
  kind: "counter" | "level" | "peak" | "calls";
  preferred: boolean; // shown by default
  listed: boolean; // has a column in the table of phases
}

interface Samples {
  per: number;
  step: number[]; // from the previous sample's node to this one's
  phase: number[]; // its number
  size: number[]; // the upper bound of its size class, or 0
  values: Record<string, number[]>;
  phase_values: Record<string, number[]>; // for levels, and with --per work: as the sample's own phase had it
}

// What the commands say of one phase. The page judges nothing by itself.
interface Analysis {
  findings: Finding[];
  notes: string[]; // on times and resident memory
  metrics: MetricAnalysis[]; // those that were recorded in the phase
  baseline_phase: number | null; // the number of the one that it is compared with; 0 for all
}

// Its sentence is the opening, the function's name if there is one, and the closing.
interface Finding {
  figure: string;
  topic: string;
  opening: string;
  name: number | null;
  closing: string;
  command: string; // the one that shows more
  metric: string | null;
}

interface MetricAnalysis {
  name: string;
  estimated: boolean;
  notes: string[];
  totals?: { name: number[]; total: number[]; estimated: number[]; note?: string }; // a call graph's
  calls?: { caller: number[]; callee: number[]; cost: number[] }; // likewise
  lines?: LineCosts;
  diff?: Diff;
}

interface LineCosts {
  line: number[]; // ids
  self: number[];
  total: number[];
}

// The id is -1 for a line that never has a cost.
type SourceRow = [file: string, line: number, text: string, id: number];

interface Source {
  rows: SourceRow[];
  notes: string[];
}

type DiffRow = [name: number, before: number, after: number, cause: string, noise: boolean];

interface Diff {
  before: number;
  after: number;
  noise: boolean; // the change in the total may be chance
  rows: DiffRow[];
  causes: string[];
  notes: string[];
}

type Usage = Record<keyof typeof import("page/usage.js").FIGURES, number | null>;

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

type MemoryShare = "live" | "slack" | "anonymous" | "stacks" | "files" | "shared" | "agent";
type MemorySplit = Record<"resident" | MemoryShare, number> &
  Record<"slack_has_untracked" | "slack_has_anonymous", boolean>;

interface Series {
  first: number;
  unit: number;
  values: number[];
}

// One process in one phase. Times inside it count from its own start.
interface Timeline {
  key: number; // one for each process, also where machines share a pid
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

// The data of the page of `profctl trend`, which is also its JSON.
interface TrendData {
  runs: { name: string; path: string; tags: Record<string, string> }[];
  series: TrendSeries[];
  findings: TrendFinding[];
  flags: string; // those that chose and filtered what it shows, each after a blank
  notes: string[];
}

interface TrendSeries {
  metric: string;
  unit: Unit;
  phase: string | null; // null for all phases together
  estimated: boolean;
  values: (number | null)[]; // by run
}

interface TrendFinding {
  run: string;
  index: number; // the run's
  metric: string;
  unit: Unit;
  phase: string | null;
  before: number;
  after: number;
  function: string | null;
  cause: string;
  also: string[]; // other metrics
}

/** One of the wall profiler's longest sleeps. Its stack begins with the innermost frame. */
interface Sleep {
  pid: number;
  tid: number;
  from: number;
  to: number;
  reason: string;
  stack: string[];
}
