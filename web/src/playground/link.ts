// A page's address holds the reader's changes and place after the #, which works from any host and from a file.
import type { Changes, Move, Opening } from "./data";
import type { Moment } from "./playback";

const mostYAMLBytes = 128 << 10;

/** Reads deflated text in URL-safe base64. */
export async function unpack(packed: string, mostBytes = Number.POSITIVE_INFINITY): Promise<string> {
  const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));
  let total = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      total += chunk.length;
      if (total > mostBytes) throw new Error("too long");
      controller.enqueue(chunk);
    },
  });
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw")).pipeThrough(limit)).text();
}

async function pack(text: string): Promise<string> {
  const bytes = new Uint8Array(
    await new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("deflate-raw"))).arrayBuffer(),
  );
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

/** The parameters after the #, and then those after the ?. */
export function parameters(): URLSearchParams {
  return new URLSearchParams([...new URLSearchParams(location.hash.slice(1)), ...new URLSearchParams(location.search)]);
}

export function readMoment(): Moment {
  const whole = (name: string) => {
    const text = parameters().get(name);
    return text && /^\d+$/.test(text) ? Number(text) : undefined;
  };
  return { step: whole("step"), atMillis: whole("t"), events: whole("event") };
}

export async function readChanges(seed: string): Promise<Changes> {
  const given = parameters();
  try {
    const [moves, yaml] = await Promise.all(
      ["moves", "yaml"].map((name) => (given.get(name) ? unpack(given.get(name) ?? "", mostYAMLBytes) : "")),
    );
    return {
      seed: given.get("seed") ?? seed,
      set: given.getAll("set"),
      moves: [...(JSON.parse(moves || "[]") as Move[])],
      yaml: yaml ?? "",
    };
  } catch {
    throw new Error("This link is damaged, perhaps cut short in copying. The scenario is shown unchanged.");
  }
}

/** The part of a link that names a run; empty for the scenario as it came. */
export async function writeChanges(changes: Changes, seed: string): Promise<string> {
  const written = new URLSearchParams(changes.set.map((setting) => ["set", setting]));
  if (changes.seed !== seed) written.set("seed", changes.seed);
  if (changes.moves.length > 0) written.set("moves", await pack(JSON.stringify(changes.moves)));
  if (changes.yaml) written.set("yaml", await pack(changes.yaml));
  return written.toString().replaceAll("%3D", "=").replaceAll("%3A", ":");
}

export function fragment(changes: string, { step, atMillis, events }: Moment): string {
  const parts = [step && `step=${step}`, atMillis !== undefined && `t=${atMillis}`, events !== undefined && `event=${events}`, changes];
  const text = parts.filter(Boolean).join("&");
  return text && `#${text}`;
}

export function indexAddress({ host }: Opening): string | undefined {
  return { server: "/playground", site: "index.html", file: undefined }[host];
}

export function pageAddress({ host }: Opening, name: string): string {
  const path = { server: `/playground/${name}`, site: `${name}.html`, file: location.pathname }[host];
  return new URL(path, location.href).href;
}

export function embedAddress(opening: Opening, name: string): string {
  return opening.host === "server" ? `${location.origin}/embed?scenario=${name}` : `${pageAddress(opening, name)}?embed`;
}
