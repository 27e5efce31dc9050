// The parts of the API's JSON that the dashboard reads. This file is only for the type checker.

export type Me = { tenant: string; principal: string; leads: string[]; can_kill: boolean };
export type Usage = { turns: number; input_tokens: number; output_tokens: number; usd: number; estimated: boolean };
export type Budget = { turns: number | null; tokens: number | null; usd: number | null };
export type Failure = { code: string; message: string };
export type Listed = { team: string; status: string; closed: boolean; pending: number };

export type Member = {
  name: string;
  agent: string;
  parent: string | null;
  status: string;
  usage: Usage;
  total: Usage;
  budget: Budget | null;
  step: string | null;
  label: string | null;
  mailbox: number;
  restarts: number;
  error: Failure | null;
};

export type Approval = {
  id: string;
  member: string;
  tool: string;
  arguments: unknown;
  path: string[];
  choice: object | null;
  after_interruption: boolean;
};

export type Team = {
  team: string;
  status: string;
  output: unknown;
  error: Failure | null;
  usage: Usage;
  pending: Approval[];
  members: Member[];
  run: number;
  queued: number;
  run_usage: Usage;
  budget: Budget;
  closed: boolean;
};

export type Call = { id: number; tool: string; arguments: string };

export type Item = { cursor: string; at: number; member: string } & (
  | { type: "run_started" | "run_stopped" | "run_resumed" | "run_ended" | "recovered" | "epoch_restarted" }
  | { type: "member_started" | "member_crashed" | "member_finished" | "attempt_lost" }
  | { type: "chore_started" | "call_screened" | "call_dropped" | "set_up" | "handed_over" }
  | { type: "member_ended"; status: string; error: Failure | null }
  | { type: "mail_queued"; from: string; kind: string; text: string }
  | { type: "turn_started"; model: string }
  | { type: "replied"; reply: { text: string; calls: Call[] }; usage: Usage }
  | { type: "attempt_failed" | "set_up_failed"; message: string }
  | { type: "compacted"; summary: { text: string }; usage: Usage }
  | { type: "guardrail_ruled"; ruling: { guardrail: string; verdict: string; reason: string | null } }
  | { type: "approval_asked"; tool: string }
  | { type: "approval_decided"; approved: boolean; by: string; reason: string | null }
  | { type: "tool_started" | "wait_opened" | "planned"; call: number }
  | { type: "tool_ended"; call: number; tool: string; ending: string; result: string }
);

export type Delta = { type: "text"; member: string; attempt: number; text: string } | { type: "lagged" };

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}
