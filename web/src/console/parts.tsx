// What the console's pages are made of.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Badge, type Link, Notice } from "../views/shell";
import type { Health, Problem } from "./api";
import { counted, figure, visible } from "./format";
import type { Live } from "./live";
import { adjust, go } from "./route";

export const pageSize = 50;

/** The first page leaves the focus where a browser puts it. Later ones take it, as a new document would. */
let firstPage = true;

export function Heading(props: { title: string; trail?: Link[]; badges?: ComponentChildren; children?: ComponentChildren }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${props.title} · Weir`;
    if (!firstPage) {
      scrollTo(0, 0);
      heading.current?.focus({ preventScroll: true });
    }
    firstPage = false;
  }, [props.title]);
  return (
    <header class="heading">
      {props.trail && (
        <nav class="trail" aria-label="Breadcrumb">
          {props.trail.map((link) => (
            <a key={link.href} href={link.href}>
              {link.label}
            </a>
          ))}
        </nav>
      )}
      <div class="row">
        <h1 ref={heading} tabIndex={-1}>
          {props.title}
        </h1>
        {props.badges}
        <div class="row end">{props.children}</div>
      </div>
    </header>
  );
}

/** Draws an answer once there is one, under whatever is wrong with it. */
export function Loaded<T extends object>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, stale } = live;
  const problems = (data as { problems?: Problem[] } | undefined)?.problems ?? [];
  return (
    <div class="stack loaded" aria-busy={stale && !!data}>
      {error && (
        <Notice tone="bad">
          <Icon name="alert" /> {visible(error.message)} {data && "This is its last answer."}
        </Notice>
      )}
      {problems.length > 0 && (
        <Notice tone="warn">
          <Icon name="alert" /> <b>This is only part of the answer.</b>
          {problems.map((problem) => (
            <div key={problem.error}>{visible(problem.error)}</div>
          ))}
        </Notice>
      )}
      {data ? children(data) : !error && <p class="muted loading">Loading…</p>}
    </div>
  );
}

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** Of console.css: "number", "wide" (left out on a phone), "tight" (does not wrap), "name" (may break anywhere). */
  class?: string;
}

export function Table<Row>(props: {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  keyOf(row: Row): string | number;
  empty?: ComponentChildren;
}) {
  const columns = props.columns.filter((column) => column !== false);
  if (props.rows.length === 0) return <p class="empty">{props.empty}</p>;
  return (
    <div class="scroll">
      <table aria-label={props.label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A button that keeps the focus when it stops applying, which a disabled one would lose. */
export function Step({ enabled, onClick, children }: { enabled: boolean; onClick(): void; children: ComponentChildren }) {
  return (
    <button type="button" class="button" aria-disabled={!enabled} onClick={enabled ? onClick : undefined}>
      {children}
    </button>
  );
}

export function Pager({ skip, total }: { skip: number; total: number }) {
  if (skip === 0 && total <= pageSize) return null;
  const lastPage = Math.max(Math.ceil(total / pageSize) - 1, 0) * pageSize;
  return (
    <nav class="row pager" aria-label="Pages">
      <span class="muted small" role="status">
        {skip < total ? `${figure(skip + 1)}–${figure(Math.min(skip + pageSize, total))}` : "None"} of {figure(total)}
      </span>
      <Step enabled={skip > 0} onClick={() => go({ skip: Math.min(Math.max(skip - pageSize, 0), lastPage) || null })}>
        <Icon name="left" /> Previous
      </Step>
      <Step enabled={skip < lastPage} onClick={() => go({ skip: skip + pageSize })}>
        Next <Icon name="right" />
      </Step>
    </nav>
  );
}

/** Edits one parameter of the address, once the typing pauses. */
export function Search({ label, parameter, value }: { label: string; parameter: string; value: string }) {
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    if (draft === undefined) return;
    if (draft === value) return setDraft(undefined);
    const timer = setTimeout(() => adjust({ [parameter]: draft, skip: null }), 250);
    return () => clearTimeout(timer);
  }, [draft, value, parameter]);
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={250}
        value={draft ?? value}
        onInput={(event) => setDraft(event.currentTarget.value)}
      />
    </label>
  );
}

export function Choice<T extends string>(props: {
  label: string;
  options: Record<T, string>;
  value: T;
  onChange(value: NoInfer<T>): void;
}) {
  return (
    <fieldset class="tabs choice" aria-label={props.label}>
      {(Object.keys(props.options) as T[]).map((option) => (
        <button key={option} type="button" aria-pressed={option === props.value} onClick={() => props.onChange(option)}>
          {props.options[option]}
        </button>
      ))}
    </fieldset>
  );
}

export function Facts({ facts, class: look = "tiles" }: { facts: Record<string, ComponentChildren>; class?: "tiles" | "pairs" }) {
  return (
    <dl class={look}>
      {Object.entries(facts).map(
        ([label, value]) =>
          value !== undefined && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function HealthBadges({ health }: { health: Health }) {
  return (
    <>
      {health.offline > 0 && (
        <Badge tone="bad" icon="cross">
          {counted(health.offline, "partition")} offline
        </Badge>
      )}
      {health.under_replicated > 0 && (
        <Badge tone="warn" icon="alert">
          {figure(health.under_replicated)} under-replicated
        </Badge>
      )}
    </>
  );
}

/** A modal panel at the side. The browser keeps the focus in it, closes it on Escape, and gives the focus back. */
export function Drawer({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog class="drawer" ref={dialog} aria-label={title} onClose={onClose} {...{ closedby: "any" }}>
      <div class="stack">
        <header class="row">
          <h2>{title}</h2>
          <button type="button" class="button quiet end" aria-label="Close" onClick={() => dialog.current?.close()}>
            <Icon name="cross" />
          </button>
        </header>
        {children}
      </div>
    </dialog>
  );
}

/** Hands a form's fields to a function in place of sending it. */
export function submitting(handle: (fields: Record<string, string>) => void) {
  return (event: Event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as Record<string, string>);
  };
}
