// The JSON that views.py gives the page. Only the type checker reads this file.

type Span = [startS: number, endS: number];
type Edge = "start_s" | "end_s";
type Role = "first" | "alone" | "second";
type InView = "model" | "outcome";

interface Gesture { start_s: number; end_s: number; label: string; confidence: number | null }
interface Label { label: string; name: string; colour: string; key: string | null }
interface OutcomeCell { text: string; value: number | null; good: boolean | null; note?: string }

interface CaseRow {
  case_id: string;
  site: string;
  surgeon: string;
  outcomes: Record<string, OutcomeCell>;
  confidence: number | null;
  unfamiliar: boolean;
  simulated: boolean;
  length_s: number;
  timeline: string;
  holdout: boolean;
  draft?: boolean;
}

interface CaseList {
  name: string;
  workspace: boolean;
  has_reports: boolean;
  notices: string[];
  simulated: boolean;
  cases: CaseRow[];
  queue: { case_id: string; why: string }[];
}

// A case's gestures or, under `phases`, its whole operation.
interface CaseData extends CaseRow {
  labels: Label[];
  window: Span[];
  has_video: boolean;
  warnings: string[];
  model_labelled: boolean;
  predicted: Gesture[] | null;
  annotated: Gesture[] | null;
  correction: { author: string; saved_at: string; origin: string; gestures: Gesture[]; seen: InView[] } | null;
  second_rater: string | null;
  revision: number;
  basis: string;
  probabilities: { labels: string[]; stretches: { edges_s: number[]; values: number[][] }[] } | null;
  tracks: { label: string; spans: Span[] }[];
  feedback: Feedback[];
  phases: CaseData | null;
  workspace: boolean;
  notices: string[];
}

interface Spread { cases: number; percentiles: number[] }

interface Feature {
  name: string;
  title: string;
  text: string;
  association: string;
  unit: "share" | "seconds" | "number";
  value: number | null;
  good: Spread | null;
  spreads: Spread[];
  moments: Span[] | null;
  doubtful_moments?: number;
}

interface Feedback {
  outcome: string;
  good: string | null;
  groups: string[];
  summary: string;
  timelines: string;
  features: Feature[];
  by_date: boolean;
  trend: { case_id: string; date: string | null; good: boolean | null; values: Record<string, number> }[];
}

interface Edit { revision: number; basis: string; gestures: Gesture[]; rater: string; in_view: InView[]; from_model: boolean }
interface Draft { tab: string; browser: string | null; number: number; edit: Edit | null }
interface Stream { as_it_is: boolean; duration_s: number; file_rate_hz: number; segment_rate_hz: number; segment_s: number }
interface RetrainingStatus { running: boolean; step: string; share: number; problem: string | null }

declare const Plotly: { newPlot(node: HTMLElement, traces: object[], layout: object, config: object): Promise<{ on(event: string, handle: (event: any) => void): void }> };
