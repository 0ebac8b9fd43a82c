import { useEffect, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Failure, Panel } from "./parts";
import type { Session } from "./session";

function download(filename: string, text: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  link.download = filename;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Editor({ session }: { session: Session }) {
  const { run, live } = session;
  // What the reader has typed and not yet run. It outlasts a change made elsewhere on the page.
  const [draft, setDraft] = useState<string>();
  useEffect(() => setDraft((typed) => (typed === run.yaml ? undefined : typed)), [run]);
  const text = draft ?? run.yaml;
  const filename = `${run.trace.name}.yaml`;
  // The text has the settings and the moves in it already.
  const play = () => session.change("yaml", () => ({ yaml: text || "\n", set: [], moves: [] }));
  const actions = (
    <span class="row">
      {live && (
        <button type="button" class="button primary" title="Run (ctrl enter)" onClick={play}>
          <Icon name="play" />
          Run
        </button>
      )}
      <button type="button" class="button" onClick={() => download(filename, text)}>
        <Icon name="download" />
        Download
      </button>
    </span>
  );
  const lines = text.split("\n");
  return (
    <Panel title="The scenario's file" aside={actions}>
      <Failure session={session} origin="yaml" />
      <div class="editor">
        <div>
          {lines.map((line, index) => (
            <div key={index} aria-hidden="true">
              {line}
            </div>
          ))}
          <textarea
            aria-label="YAML"
            spellcheck={false}
            autocapitalize="off"
            readOnly={!live}
            value={text}
            onInput={(event) => setDraft(event.currentTarget.value)}
            onKeyDown={(event) => live && event.key === "Enter" && (event.ctrlKey || event.metaKey) && play()}
          />
        </div>
      </div>
      <p class="muted small">
        In a terminal:{" "}
        <code>
          weir sim run {filename}
          {run.seed !== "1" && ` --seed ${run.seed}`}
        </code>
      </p>
    </Panel>
  );
}
