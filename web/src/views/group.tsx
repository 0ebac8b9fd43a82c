import "./group.css";
import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./icon";
import { Badge, type Tone } from "./shell";

export interface ClientProps {
  name: string;
  icon?: IconName;
  /** Shown as a badge; a client that is simply running needs none. */
  status?: { label: string; tone: Tone; icon?: IconName };
  /** Drawn faintly: it is not running. */
  absent?: boolean;
  /** The names of its partitions. */
  assigned?: string[];
  children?: ComponentChildren;
}

const mostPartitions = 12;

/** A producer, or a member of a group. */
export function Client({ name, icon = "inbox", status, absent, assigned = [], children }: ClientProps) {
  return (
    <div class={absent ? "client absent" : "client"} data-client={name}>
      <div class="row">
        <Icon name={icon} />
        <b>{name}</b>
        {status && (
          <Badge tone={status.tone} icon={status.icon}>
            {status.label}
          </Badge>
        )}
        {assigned.slice(0, mostPartitions).map((partition) => (
          <code key={partition}>{partition}</code>
        ))}
        {assigned.length > mostPartitions && <span class="muted small">and {assigned.length - mostPartitions} more</span>}
      </div>
      {children}
    </div>
  );
}

export interface GroupProps {
  name: string;
  /** Such as "consumer group" or "share group". */
  kind: string;
  href?: string;
  /** Drawn beside the name. */
  badges?: ComponentChildren;
  /** Its members, as Clients. */
  children?: ComponentChildren;
}

export function Group({ name, kind, href, badges, children }: GroupProps) {
  return (
    <section class="group" aria-label={`${kind} ${name}`} data-group={name}>
      <header class="row">
        <span class="muted">{kind}</span>
        <h3>{href ? <a href={href}>{name}</a> : name}</h3>
        {badges}
      </header>
      <div class="clients">{children}</div>
    </section>
  );
}
