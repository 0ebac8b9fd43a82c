import { useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Notice } from "../views/shell";
import { post, type RuleList, type RuleStatus, request } from "./api";
import { figure, visible } from "./format";
import { useChange, useLive, useSession } from "./live";
import { Heading, Loaded, Step, submitting, Table } from "./parts";

type Fields = Record<string, string | number>;

/** One fault at a time, and the sentence that says what it did. */
export const useAction = () => useChange<{ outcome: string }>();
type Action = ReturnType<typeof useAction>;

/** Draws nothing unless faults are on. */
export function ActionButton(props: { with: Action; label: string; body: Fields }) {
  if (!useSession().cluster?.faults_enabled) return null;
  return (
    <button type="button" class="button fault" onClick={() => props.with.run(() => post("/faults/actions", props.body))}>
      <Icon name="bolt" /> {props.label}
    </button>
  );
}

export function ActionOutcome({ of: { result, error } }: { of: Action }) {
  const text = error ?? result?.outcome;
  return text ? (
    <Notice tone={error ? "bad" : "good"}>
      <Icon name={error ? "alert" : "check"} /> {visible(text)}
    </Notice>
  ) : null;
}

/** The fields of rules and actions, by their names in the API. One with bounds is a number. */
const inputs = {
  api: { label: "API", hint: "such as Produce" },
  topic: { label: "Topic", hint: "any" },
  group: { label: "Group", hint: "any" },
  client_id: { label: "Client id", hint: "any" },
  host: { label: "Client's IP address", hint: "any" },
  skip: { label: "Let pass first", hint: "0", bounds: { min: 0 } },
  count: { label: "Times to act", hint: "without end", bounds: { min: 1 } },
  probability: { label: "Probability", hint: "1", bounds: { min: 0.001, max: 1, step: "any" } },
  delay_ms: { label: "Delay, in ms", hint: "", bounds: { min: 1 } },
  error: { label: "Error", hint: "such as NOT_COORDINATOR" },
  member: { label: "Member or client id", hint: "every member" },
  transactional_id: { label: "Transactional id", hint: "" },
  by_ms: { label: "By, in ms", hint: "", bounds: { min: 1 } },
};
type Input = keyof typeof inputs;
type Kinds = Record<string, { effect: string; needs?: Input[]; takes?: Input[] }>;

const filters: Input[] = ["api", "topic", "group", "client_id", "host", "skip", "count", "probability"];

const faults: Kinds = {
  "drop-response": { effect: "The request is applied, and the connection is closed in place of the response.", takes: filters },
  "drop-request": { effect: "The request is not applied, and the connection is closed.", takes: filters },
  delay: { effect: "The request is held, with all that follow on its connection.", needs: ["delay_ms"], takes: filters },
  "delay-response": { effect: "The request is applied, and its response is held.", needs: ["delay_ms"], takes: filters },
  error: { effect: "The request is not applied, and is answered with an error.", needs: ["error"], takes: filters },
  disconnect: { effect: "The request is answered, and then the connection is closed.", takes: filters },
};

const actions: Kinds = {
  rebalance: { effect: "The group rebalances.", needs: ["group"] },
  "evict-member": { effect: "A member is removed, as if its session had ended.", needs: ["group"], takes: ["member"] },
  "fence-producer": { effect: "A producer is shut out for good, as its successor would do.", needs: ["transactional_id"] },
  "abort-transaction": { effect: "The open transaction is aborted, as by its timeout.", needs: ["transactional_id"] },
  "expire-locks": { effect: "Every record lock of a share group ends.", needs: ["group"] },
  "advance-clock": { effect: "The broker's clock moves forward, for good. Only under --memory.", needs: ["by_ms"] },
};

function FaultForm(props: {
  title: string;
  field: string;
  kinds: Kinds;
  button: string;
  send(body: Fields): Promise<{ outcome: string }>;
}) {
  const [kind, setKind] = useState(Object.keys(props.kinds)[0] ?? "");
  const { effect, needs = [], takes = [] } = props.kinds[kind] ?? {};
  const action = useAction();
  const send = (typed: Record<string, string>) => {
    const given = [...needs, ...takes]
      .filter((key) => typed[key])
      .map((key) => [key, "bounds" in inputs[key] ? Number(typed[key]) : typed[key]]);
    return action.run(() => props.send({ [props.field]: kind, ...Object.fromEntries(given) }));
  };
  return (
    <form class="card stack" aria-label={props.title} onSubmit={submitting(send)}>
      <h2>{props.title}</h2>
      <div class="row">
        <select aria-label={`Kind of ${props.field}`} value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
          {Object.keys(props.kinds).map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
        <span class="muted small">{effect}</span>
      </div>
      <div class="fields">
        {[...needs, ...takes].map((key) => {
          const input = inputs[key];
          const required = needs.includes(key);
          const placeholder = required && input.hint === "any" ? "" : input.hint;
          return (
            <label key={key} class="field">
              <span>{input.label}</span>
              <input
                name={key}
                required={required}
                placeholder={placeholder}
                {...("bounds" in input && { type: "number", ...input.bounds })}
              />
            </label>
          );
        })}
      </div>
      <div>
        <button type="submit" class="button primary" aria-disabled={action.busy}>
          <Icon name="bolt" /> {props.button}
        </button>
      </div>
      <ActionOutcome of={action} />
    </form>
  );
}

function terms({ id: _id, fault: _fault, matched: _matched, fired: _fired, ...rest }: RuleStatus): string {
  return (
    visible(
      Object.entries(rest)
        .map(([key, value]) => `${key}=${value}`)
        .join(" "),
    ) || "every request"
  );
}

export function FaultsPage() {
  const live = useLive<RuleList>("/faults/rules", 1000);
  const nodes = useSession().cluster?.nodes.length ?? 1;
  const clear = useAction();
  const withdraw = () =>
    clear.run(() => request("/faults/rules", { method: "DELETE" }).then(() => ({ outcome: "Every rule is withdrawn." })));
  return (
    <>
      <Heading title="Faults">
        <Step enabled={!!live.data?.rules.length} onClick={withdraw}>
          Withdraw all rules
        </Step>
      </Heading>
      <p class="muted">
        Make the broker misbehave, and see what it costs in the <a href="#/findings">findings</a>. The console's own requests are spared.
        {nodes > 1 && " A rule acts only on the node that serves this page."}
      </p>
      <ActionOutcome of={clear} />
      <Loaded live={live}>
        {({ rules }) => (
          <>
            <div class="card flush">
              <Table
                label="Rules"
                rows={rules}
                keyOf={(rule) => rule.id}
                empty="No rule is in force."
                columns={[
                  { title: "Rule", class: "tight wide", cell: (rule) => rule.id },
                  { title: "Fault", cell: (rule) => <b>{rule.fault}</b> },
                  { title: "Terms", class: "name", cell: (rule) => <code>{terms(rule)}</code> },
                  { title: "Matched", class: "number wide", cell: (rule) => figure(rule.matched) },
                  { title: "Fired", class: "number", cell: (rule) => figure(rule.fired) },
                ]}
              />
            </div>
            <FaultForm
              title="Add a rule"
              field="fault"
              kinds={faults}
              button="Add the rule"
              send={(body) => post<RuleStatus>("/faults/rules", body).then(({ id }) => ({ outcome: `Rule ${id} is in force.` }))}
            />
            <FaultForm title="Act once" field="action" kinds={actions} button="Do it" send={(body) => post("/faults/actions", body)} />
          </>
        )}
      </Loaded>
    </>
  );
}
