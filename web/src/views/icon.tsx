const paths = {
  check: "M3 8.5l3.2 3.2L13 4.8",
  cross: "M4 4l8 8M12 4l-8 8",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
  archive: "M2 3h12v3H2zM3.2 6v7h9.6V6M6.5 9h3",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.2l2 1.3",
  ban: "M8 2a6 6 0 100 12A6 6 0 008 2zM3.8 3.8l8.4 8.4",
  circle: "M8 4a4 4 0 100 8 4 4 0 000-8z",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  bolt: "M9 1.5L3.5 9h4L7 14.5 12.5 7h-4z",
  play: "M4.5 2.8v10.4L13 8z",
  pause: "M5 3v10M11 3v10",
  stop: "M4 4h8v8H4z",
  previous: "M4 3v10M12.5 3.5v9L6.5 8z",
  next: "M12 3v10M3.5 3.5v9l6-4.5z",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  again: "M2.8 8a5.2 5.2 0 101.6-3.7L2.5 6M2.5 2.5V6H6",
  link: "M6.5 9.5l3-3M7 4.5l1-1a3.1 3.1 0 014.5 4.5l-1 1M9 11.5l-1 1A3.1 3.1 0 013.5 8l1-1",
  code: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5l3.5 3.5",
  plus: "M8 3v10M3 8h10",
  send: "M14 2L2 7l4.5 2.5L9 14zM14 2L6.5 9.5",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 2h3l1-2H14",
  server: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1",
  star: "M8 2l1.8 3.9 4.2.5-3.1 2.9.8 4.2L8 11.4l-3.7 2.1.8-4.2L2 6.4l4.2-.5z",
  sun: "M8 5.3a2.7 2.7 0 100 5.4 2.7 2.7 0 000-5.4zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
};

export type IconName = keyof typeof paths;

/** A picture beside words. It is hidden from screen readers, so the words must be there. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} fill="none" stroke="currentColor" stroke-width="1.7" stroke-linecap="round" stroke-linejoin="round" />
    </svg>
  );
}

/** Water stepping over a weir. */
export function Logo() {
  return (
    <svg viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="8" fill="#0a7f9b" />
      <path d="M6 10h7c6 0 3 8 9 8h4M6 16h4c6 0 3 8 9 8h7" fill="none" stroke="#fff" stroke-width="2.8" stroke-linecap="round" />
    </svg>
  );
}
