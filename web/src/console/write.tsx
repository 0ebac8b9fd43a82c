import { useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Notice } from "../views/shell";
import { post, type TopicSummary, topicPath } from "./api";
import { useChange } from "./live";
import { Choice, Drawer, submitting } from "./parts";
import { partitionHref } from "./route";

const encodings = { text: "Text", hex: "Hex", base64: "Base64" };
type Encoding = keyof typeof encodings;

function content(field: string, typed: string, encoding: Encoding) {
  if (encoding === "text") return { text: typed };
  const digits = typed.replace(/\s/g, "");
  try {
    if (encoding === "base64") return { base64: btoa(atob(digits)) };
    if (/^([\da-f]{2})*$/i.test(digits))
      return { base64: btoa(digits.replace(/../g, (pair) => String.fromCharCode(Number.parseInt(pair, 16)))) };
  } catch {
    throw new Error(`The ${field} is not Base64.`);
  }
  throw new Error(`The ${field} is not hex: give two digits for each byte, such as 00 ff.`);
}

function headersIn(typed: string) {
  return typed
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [, key, text] = /^([^=]*)=(.*)$/s.exec(line) ?? [];
      if (key === undefined) throw new Error(`The header "${line}" needs the form key=value.`);
      return { key, value: { text } };
    });
}

function WriteForm({ topic, partition }: { topic: TopicSummary; partition?: number }) {
  const [encoding, setEncoding] = useState<Encoding>("text");
  const [tombstone, setTombstone] = useState(false);
  const write = useChange<{ partition: number; offset: number }>();
  const send = ({ key, value = "", headers = "", partition }: Record<string, string>) =>
    write.run(() =>
      post(`${topicPath(topic.name)}/records`, {
        partition: partition ? Number(partition) : null,
        key: key ? content("key", key, encoding) : null,
        value: tombstone ? null : content("value", value, encoding),
        headers: headersIn(headers),
      }),
    );
  const written = write.result;
  return (
    <form class="stack" onSubmit={submitting(send)}>
      <Choice label="Encoding of the key and the value" options={encodings} value={encoding} onChange={setEncoding} />
      <label class="field">
        <span>Key</span>
        <input name="key" class="mono" placeholder="null" autocomplete="off" spellcheck={false} />
      </label>
      <label class="field">
        <span>Value</span>
        <textarea name="value" class="mono" rows={7} disabled={tombstone} spellcheck={false} />
      </label>
      <label class="row small">
        <input type="checkbox" checked={tombstone} onChange={() => setTombstone(!tombstone)} />
        Write a tombstone (null)
      </label>
      <label class="field">
        <span>Headers, one on each line</span>
        <textarea name="headers" class="mono" rows={2} placeholder="source=console" spellcheck={false} />
      </label>
      <label class="field">
        <span>Partition</span>
        <input
          name="partition"
          type="number"
          min={0}
          max={topic.partition_count - 1}
          defaultValue={partition}
          placeholder="chosen by the key"
        />
      </label>
      <button type="submit" class="button primary" aria-disabled={write.busy}>
        <Icon name="send" /> Write
      </button>
      {write.error && (
        <Notice tone="bad">
          <Icon name="alert" /> {write.error}
        </Notice>
      )}
      {written && (
        <Notice tone="good">
          <Icon name="check" /> Written at{" "}
          <a
            href={partitionHref(topic.name, written.partition, { before: written.offset + 1 })}
            onClick={(event) => event.currentTarget.closest("dialog")?.close()}
          >
            offset {written.offset} of {topic.name}-{written.partition}
          </a>
          .
        </Notice>
      )}
    </form>
  );
}

export function WriteButton({ topic, partition }: { topic: TopicSummary; partition?: number }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" class="button primary" onClick={() => setOpen(true)}>
        <Icon name="plus" /> Write a record
      </button>
      {open && (
        <Drawer title={`Write to ${topic.name}`} onClose={() => setOpen(false)}>
          <WriteForm topic={topic} partition={partition} />
        </Drawer>
      )}
    </>
  );
}
