// A page's whole state is in the address after the #, so that every view has a link.
import { useEffect, useState } from "preact/hooks";
import { type Query, withQuery } from "./api";

export interface Route {
  path: string;
  query: URLSearchParams;
}

function current(): Route {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path || "/", query: new URLSearchParams(query) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export const href = (path: string, query?: Query) => `#${withQuery(path, query)}`;
export const topicHref = (topic: string, query?: Query) => href(`/topics/${encodeURIComponent(topic)}`, query);
export const groupHref = (id: string, type?: string) => href(type === "share" ? "/share-group" : "/group", { id });
export const partitionHref = (topic: string, partition: number, query?: Query) =>
  href(`/topics/${encodeURIComponent(topic)}/${partition}`, query);

/** A link to an offset, with a few records before it for context. */
export const offsetHref = (topic: string, partition: number, offset: number) =>
  partitionHref(topic, partition, { offset: Math.max(offset - 3, 0) });

/** This page with some parameters changed, or with null removed. */
export function hrefWith(changes: Query): string {
  const { path, query } = current();
  return href(path, { ...Object.fromEntries(query), ...changes });
}

export function go(changes: Query) {
  location.hash = hrefWith(changes);
}

/** Like go, for a change too small to be a step of the Back button. */
export function adjust(changes: Query) {
  history.replaceState(null, "", hrefWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function numberIn(query: URLSearchParams, name: string): number | undefined {
  const text = query.get(name) ?? "";
  return /^\d{1,16}$/.test(text) ? Number(text) : undefined;
}
