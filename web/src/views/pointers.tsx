// Flags at the boundaries between offsets. Those that trail hang to the left and those that lead to the right, so a pair shares a row.

const kinds = {
  "log-start": { label: "log start", tone: "plain", trails: true },
  "last-stable": { label: "last stable", tone: "violet", trails: true },
  "high-watermark": { label: "high watermark", tone: "plain", trails: false },
  commit: { label: "committed", tone: "good", trails: true },
  pending: { label: "pending", tone: "violet", trails: true },
  position: { label: "position", tone: "accent", trails: false },
  "share-start": { label: "start", tone: "good", trails: true },
  "share-end": { label: "end", tone: "accent", trails: false },
} as const;

/** For narrow screens. */
const abbreviations: Record<string, string> = { "high-watermark": "HW", "last-stable": "LSO", commit: "commit", "log-start": "start" };

export interface Pointer {
  kind: keyof typeof kinds;
  offset: number;
  /** The member whose position it is. */
  owner?: string;
}

/** The most slots that a flag covers, when they are at their narrowest. */
const flagSlots = 4;

export function Pointers({ pointers, from, to, above }: { pointers: Pointer[]; from: number; to: number; above?: boolean }) {
  const taken: { row: number; left: number }[] = [];
  const flags = pointers.map(({ kind, offset, owner }) => {
    const { label, tone, trails } = kinds[kind];
    const at = Math.min(Math.max(offset, from), to) - from;
    const left = trails ? at - flagSlots : at;
    let row = 0;
    while (taken.some((other) => other.row === row && Math.abs(other.left - left) < flagSlots)) row++;
    taken.push({ row, left });
    return (
      <span
        key={`${kind} ${owner}`}
        class={`pointer ${tone} ${trails ? "trails" : "leads"}`}
        style={{ "--at": at, "--row": row }}
        title={`${owner ? `${owner}: ` : ""}${label} ${offset}`}
        data-pointer={kind}
      >
        {offset < from && "‹ "}
        <span data-short={abbreviations[kind]}>{owner ? `${owner} at` : label}</span> <b>{offset}</b>
        {offset > to && " ›"}
      </span>
    );
  });
  return (
    <div class={above ? "pointers above" : "pointers"} style={{ "--rows": Math.max(0, ...taken.map(({ row }) => row)) + 1 }}>
      {flags}
    </div>
  );
}
