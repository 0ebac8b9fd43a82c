// Figures, times and bytes as text.
import type { Bytes } from "./api";

const figures = new Intl.NumberFormat("en");

export const figure = (value: number | null | undefined) => (value == null ? "–" : figures.format(value));
export const counted = (count: number, noun: string) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
export const span = (first: number, last: number) => (first === last ? `${first}` : `${first}–${last}`);

export function size(bytes: number | null): string {
  if (bytes === null) return "–";
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(millis: number): string {
  const seconds = Math.max(Math.round(millis / 1000), 0);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${figure(Math.round(seconds / 3600))} h`;
}

/** Such as "2030-01-31 09:00:00.000", in the reader's time zone. A timestamp that is no date stays a number. */
export function localTime(at: number | string | null): string {
  if (at === null) return "–";
  const date = new Date(at);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.getUTCFullYear() <= 9999 ? shifted.toISOString().slice(0, 23).replace("T", " ") : `${at}`;
}

export const clockTime = (at: number | string) => localTime(at).slice(11, 19);

/** Spells out the characters that are invisible or reorder their neighbours, so that no text can pass for another. */
export function visible(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\ufeff]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16).toUpperCase().padStart(4, "0")}›`;
  });
}

export const name = (text: string) => visible(text) || '""';

export function rawBytes(bytes: Bytes): Uint8Array<ArrayBuffer> {
  return bytes.text === undefined
    ? Uint8Array.from(atob(bytes.base64 ?? ""), (c) => c.charCodeAt(0))
    : new TextEncoder().encode(bytes.text);
}

export const hex = (data: Uint8Array) => Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

export function hexDump(data: Uint8Array, width: number): string {
  const lines = [];
  for (let at = 0; at < data.length; at += width) {
    const line = data.subarray(at, at + width);
    const printable = Array.from(line, (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "."));
    lines.push(`${at.toString(16).padStart(4, "0")}  ${hex(line).padEnd(width * 3)} ${printable.join("")}`);
  }
  return lines.join("\n");
}

const deepestIndent = 16;

/** Moves only the spaces of JSON, as parsing it would round long numbers and drop repeated keys. Other text gives undefined. */
export function indentJSON(text: string): string | undefined {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}
