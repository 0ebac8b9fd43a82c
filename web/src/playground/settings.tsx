import { useEffect, useState } from "preact/hooks";
import type { Setting } from "./data";
import { Failure, Panel, Prose } from "./parts";
import type { Session } from "./session";

interface ValueProps {
  label: string;
  value: string;
  choices?: string[];
  onChange: (value: string) => void;
}

/** It keeps what is typed until the run answers, and then shows the run's value. */
function Value({ label, value, choices, onChange }: ValueProps) {
  const [draft, setDraft] = useState(value);
  useEffect(() => setDraft(value), [value]);
  const shared = {
    "aria-label": label,
    value: draft,
    onInput: (event: Event) => setDraft((event.currentTarget as HTMLInputElement).value),
    onChange: (event: Event) => onChange((event.currentTarget as HTMLInputElement).value.trim()),
  };
  return choices ? (
    <select {...shared}>
      {[...new Set([...choices, value])].map((choice) => (
        <option key={choice}>{choice}</option>
      ))}
    </select>
  ) : (
    <input {...shared} placeholder="unset" spellcheck={false} autocapitalize="off" />
  );
}

function override(session: Session, assignment: string): Promise<boolean> {
  const key = (text: string) => text.split("=")[0];
  return session.change("settings", ({ set }) => ({ set: [...set.filter((other) => key(other) !== key(assignment)), assignment] }));
}

function SettingView({ session, setting: { name, values } }: { session: Session; setting: Setting }) {
  const explanation = session.run.settings[name];
  const differ = (among: Record<string, string> = {}) => new Set(Object.values(among)).size > 1;
  const apart = differ(values) || differ(session.original.run.trace.settings.find((other) => other.name === name)?.values);
  const fields = apart
    ? Object.entries(values)
    : Object.values(values)
        .slice(0, 1)
        .map((value) => ["", value] as const);
  return (
    <div class="setting">
      <code>{name}</code>
      <div class="row">
        {fields.map(([holder, value]) => (
          <span key={holder} class="holder">
            {holder}
            {session.live ? (
              <Value
                label={holder ? `${name} of ${holder}` : name}
                value={value}
                choices={explanation?.choices}
                onChange={(chosen) => override(session, `${holder && `${holder}:`}${name}=${chosen}`)}
              />
            ) : (
              <code>{value || "unset"}</code>
            )}
          </span>
        ))}
      </div>
      <p class="muted small">
        <Prose text={explanation?.text ?? ""} />
      </p>
    </div>
  );
}

export function Settings({ session }: { session: Session }) {
  const [other, setOther] = useState("");
  const submit = async (event: Event) => {
    event.preventDefault();
    if (await override(session, other.trim())) setOther("");
  };
  return (
    <Panel title="Settings">
      <Failure session={session} origin="settings" />
      {session.run.trace.settings.map((setting) => (
        <SettingView key={setting.name} session={session} setting={setting} />
      ))}
      {session.live ? (
        <>
          <div class="setting">
            <code>seed</code>
            <div class="row">
              <Value label="Seed" value={session.changes.seed} onChange={(seed) => session.change("settings", () => ({ seed }))} />
              <button
                type="button"
                class="button"
                onClick={() => session.change("settings", () => ({ seed: `${Math.ceil(Math.random() * 99_999)}` }))}
              >
                Shuffle
              </button>
            </div>
            <p class="muted small">Orders what happens at one instant. One seed always gives the same run.</p>
          </div>
          <form class="row another" onSubmit={submit}>
            <input
              aria-label="Another setting"
              placeholder="Any other: KEY=VALUE, or NAME:KEY=VALUE"
              required
              spellcheck={false}
              autocapitalize="off"
              value={other}
              onInput={(event) => setOther(event.currentTarget.value)}
            />
            <button type="submit" class="button">
              Set
            </button>
          </form>
        </>
      ) : (
        <p class="muted small">
          This is a recording. To change a setting and run it again, start <code>weir playground</code>.
        </p>
      )}
    </Panel>
  );
}
