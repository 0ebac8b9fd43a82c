import { useRef, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { entries } from "./data";
import { embedAddress, fragment, pageAddress } from "./link";
import { useWatch } from "./playback";
import type { Session } from "./session";

function escapeAttribute(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("<", "&lt;");
}

/** About what the stage needs in a column of a blog. It shrinks to fit a lower frame. */
function embedHeight({ run: { trace } }: Session): number {
  const groups = Object.keys(trace.outcome).length;
  const replicas = entries(trace.state.nodes).length;
  const logs = entries(trace.state.partitions).length * (88 + 48 * groups + 28 * replicas);
  return Math.min(Math.ceil((330 + logs + 70 * Math.ceil(trace.actors.length / 2)) / 20) * 20, 900);
}

function Copyable({ label, text }: { label: string; text: string }) {
  const [copied, setCopied] = useState("");
  const field = useRef<HTMLInputElement>(null);
  const copy = async () => {
    field.current?.select();
    // Only a secure origin has a clipboard. Elsewhere the selection is there to copy.
    await navigator.clipboard?.writeText(text).then(
      () => setCopied(text),
      () => {},
    );
  };
  return (
    <div class="copyable">
      <label class="field">
        <span>{label}</span>
        <input class="mono" readOnly value={text} ref={field} onFocus={(event) => event.currentTarget.select()} />
      </label>
      <button type="button" class="button" aria-live="polite" onClick={copy}>
        <Icon name={copied === text ? "check" : "copy"} />
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

export function Sharing({ session }: { session: Session }) {
  const { opening, original, playback, written } = session;
  useWatch(playback, () => playback.index);
  const { name } = original.run.trace;
  const place = fragment(written, playback.moment);
  const source = escapeAttribute(embedAddress(opening, name) + place);
  const title = escapeAttribute(playback.trace.title);
  return (
    <section class="card stack" aria-label="Share">
      <Copyable label="A link to this moment of this run" text={pageAddress(opening, name) + place} />
      <Copyable
        label="Embed it in a page"
        text={`<iframe src="${source}" title="${title}" width="100%" height="${embedHeight(session)}" style="border:0" loading="lazy"></iframe>`}
      />
      {session.live && (
        <p class="muted small">
          These work for whoever can reach this server. For a file that plays on any host: <code>weir sim export {name}</code>
        </p>
      )}
    </section>
  );
}
