// A list of records, and one of them in full.
import "./records.css";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Badge } from "../views/shell";
import { StateBadge } from "../views/states";
import { type Bytes, type StoredRecord, topicPath } from "./api";
import { counted, hex, hexDump, indentJSON, localTime, rawBytes, size, span, visible } from "./format";
import { useLive } from "./live";
import { Choice, Drawer, Facts, Loaded, Table } from "./parts";
import { adjust, href, offsetHref } from "./route";

export const recordsPerPage = 25;

const formats = { text: "Text", json: "JSON", hex: "Hex" };
type Format = keyof typeof formats;

function formatIn(query: URLSearchParams): Format | undefined {
  return (Object.keys(formats) as Format[]).find((format) => format === query.get("format"));
}

export function FormatChoice({ query }: { query: URLSearchParams }) {
  return <Choice label="Format" options={formats} value={formatIn(query) ?? "text"} onChange={(format) => adjust({ format })} />;
}

export function select(partition: number, offset: number) {
  adjust({ record: `${partition}-${offset}` });
}

export function selection(query: URLSearchParams): { partition: number; offset: number } | undefined {
  const match = /^(\d{1,9})-(\d{1,16})$/.exec(query.get("record") ?? "");
  return match ? { partition: Number(match[1]), offset: Number(match[2]) } : undefined;
}

const briefHexBytes = 48;

/** Bytes that are no text are given in hex, whatever the format. */
export function inBrief(bytes: Bytes, format: Format = "text"): string {
  if (format === "hex" || bytes.text === undefined) {
    return hex(rawBytes(bytes).subarray(0, briefHexBytes)) + (bytes.size > briefHexBytes ? " …" : "");
  }
  return visible((format === "json" && indentJSON(bytes.text)) || bytes.text) + (bytes.truncated ? "…" : "");
}

function Brief({ bytes, format }: { bytes: Bytes | null; format?: Format }) {
  if (!bytes?.size) return <i class="muted">{bytes ? "empty" : "null"}</i>;
  return (
    <code class={`content ${format}`}>
      {bytes.text === undefined && format !== "hex" && <i class="muted">hex </i>}
      {inBrief(bytes, format)}
    </code>
  );
}

function Standing({ record }: { record: StoredRecord }) {
  if (record.marker) {
    return (
      <Badge tone={record.marker === "commit" ? "good" : "plain"} icon={record.marker === "commit" ? "check" : "ban"}>
        {record.marker} marker
      </Badge>
    );
  }
  if (record.transaction === "open" || record.transaction === "aborted") return <StateBadge state={record.transaction} />;
  if (record.transaction === "ended") return <Badge>transaction ended</Badge>;
  return record.transaction ? (
    <Badge tone="good" icon="check">
      committed
    </Badge>
  ) : null;
}

export function RecordTable(props: {
  topic: string;
  records: StoredRecord[];
  query: URLSearchParams;
  /** They come from several partitions. */
  merged?: boolean;
  empty: string;
  notes?(record: StoredRecord): ComponentChildren;
}) {
  const format = formatIn(props.query) ?? "text";
  return (
    <div class="records">
      <Table
        label="Records"
        rows={props.records}
        keyOf={(record) => `${record.partition}-${record.offset}`}
        empty={props.empty}
        columns={[
          !!props.merged && {
            title: "Partition",
            class: "tight partition",
            cell: ({ partition, offset }) => (
              <a href={offsetHref(props.topic, partition, offset)} aria-label={`Partition ${partition}, around offset ${offset}`}>
                {partition}
              </a>
            ),
          },
          {
            title: "Offset",
            class: "tight",
            cell: ({ partition, offset }) => (
              <button type="button" class="open" aria-label={`Open offset ${offset}`} onClick={() => select(partition, offset)}>
                {offset}
              </button>
            ),
          },
          { title: "Time", class: "tight muted time", cell: (record) => localTime(record.timestamp_ms) },
          { title: "Key", class: "key", cell: (record) => !record.marker && <Brief bytes={record.key} format={format} /> },
          {
            title: "Value",
            class: "value",
            cell: (record) => (
              <div class="row" data-transaction={record.transaction}>
                {!record.marker && <Brief bytes={record.value} format={format} />}
                <Standing record={record} />
                {record.header_count > 0 && <Badge>{counted(record.header_count, "header")}</Badge>}
                {props.notes?.(record)}
              </div>
            ),
          },
        ]}
      />
    </div>
  );
}

/** More than this makes a browser slow to lay out, so the rest is left to a download. */
const mostShownCharacters = 200_000;
const mostDumpedBytes = 32 << 10;

function inFull(bytes: Bytes, format: Format): { text: string; remark?: string } {
  const cut = "Only the beginning is shown.";
  if (format === "hex" || bytes.text === undefined) {
    const text = hexDump(rawBytes(bytes).subarray(0, mostDumpedBytes), innerWidth < 700 ? 8 : 16);
    return { text, remark: bytes.size > mostDumpedBytes ? cut : format === "hex" ? undefined : "It is not UTF-8, so it is shown in hex." };
  }
  const json = format === "json" ? indentJSON(bytes.text) : bytes.text;
  const text = json ?? bytes.text;
  const long = bytes.truncated || text.length > mostShownCharacters;
  return { text: visible(text.slice(0, mostShownCharacters)), remark: long ? cut : json === undefined ? "It is not JSON." : undefined };
}

function download(bytes: Bytes, fileName: string) {
  const link = Object.assign(document.createElement("a"), { download: fileName });
  link.href = URL.createObjectURL(new Blob([rawBytes(bytes)], { type: "application/octet-stream" }));
  link.click();
  URL.revokeObjectURL(link.href);
}

function Whole({ title, bytes, format, fileName }: { title: string; bytes: Bytes | null; format?: Format; fileName: string }) {
  const shown = useMemo(
    () => bytes && inFull(bytes, format ?? (/^\s*[[{]/.test(bytes.text ?? "") ? "json" : "text")),
    [bytes?.text, bytes?.base64, format],
  );
  return (
    <section class="stack whole" aria-label={title}>
      <header class="row">
        <h3>{title}</h3>
        <span class="muted small">
          {bytes ? size(bytes.size) : "null"} {shown?.remark && `· ${shown.remark}`}
        </span>
        {!!bytes?.size && !bytes.truncated && (
          <button
            type="button"
            class="button quiet end"
            aria-label={`Download the ${title.toLowerCase()}`}
            onClick={() => download(bytes, fileName)}
          >
            <Icon name="download" />
          </button>
        )}
      </header>
      {shown?.text && <pre>{shown.text}</pre>}
    </section>
  );
}

function RecordDetail({ topic, record, first }: { topic: string; record: StoredRecord; first?: Format }) {
  const [format, setFormat] = useState(first ?? (indentJSON(record.value?.text ?? "")?.includes("\n") ? "json" : "text"));
  const { batch, headers } = record;
  const fileName = `${topic}-${record.partition}-${record.offset}`;
  return (
    <>
      <Facts
        class="pairs"
        facts={{
          [batch.log_append_time ? "Appended" : "Created"]: localTime(record.timestamp_ms),
          Transaction: record.marker || record.transaction ? <Standing record={record} /> : undefined,
          Batch: `${span(batch.first_offset, batch.last_offset)}, compression ${batch.compression}, leader epoch ${batch.leader_epoch}`,
          Producer: batch.producer_id === null ? "not idempotent" : `id ${batch.producer_id}, epoch ${batch.producer_epoch}`,
        }}
      />
      {record.marker ? (
        <p class="muted">A marker ends its producer's transaction in this partition. It takes an offset, and no application is given it.</p>
      ) : (
        <>
          <div class="row spread">
            <Choice label="Format" options={formats} value={format} onChange={setFormat} />
            <a href={href("/trace", { topic, partition: record.partition, offset: record.offset })}>Trace this record</a>
          </div>
          <Whole title="Key" bytes={record.key} format={format === "json" ? undefined : format} fileName={`${fileName}.key`} />
          <Whole title="Value" bytes={record.value} format={format} fileName={`${fileName}.value`} />
          <h3>Headers</h3>
          <Table
            label="Headers"
            rows={headers.map((header, index) => ({ ...header, index }))}
            keyOf={(header) => header.index}
            empty="It has none."
            columns={[
              { title: "Key", class: "name", cell: (header) => <Brief bytes={header.key} /> },
              { title: "Value", class: "name", cell: (header) => <Brief bytes={header.value} format={format} /> },
            ]}
          />
          {record.header_count > headers.length && <p class="muted">And {record.header_count - headers.length} more.</p>}
        </>
      )}
    </>
  );
}

function RecordDrawer({ topic, partition, offset, format }: { topic: string; partition: number; offset: number; format?: Format }) {
  const [settled, setSettled] = useState(false);
  const live = useLive<StoredRecord>(settled ? undefined : `${topicPath(topic, partition)}/records/${offset}`);
  // Nothing about a record changes once its transaction has ended.
  if (live.data && live.data.transaction !== "open" && !settled) setSettled(true);
  return (
    <Drawer title={`Offset ${offset} of ${topic}-${partition}`} onClose={() => adjust({ record: null })}>
      <Loaded live={{ ...live, stale: false }}>{(record) => <RecordDetail topic={topic} record={record} first={format} />}</Loaded>
    </Drawer>
  );
}

/** The record that the address names, if it names one. */
export function SelectedRecord({ topic, query }: { topic: string; query: URLSearchParams }) {
  const selected = selection(query);
  return selected ? <RecordDrawer key={query.get("record")} topic={topic} {...selected} format={formatIn(query)} /> : null;
}
