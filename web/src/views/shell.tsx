import "./theme.css";
import { type ComponentChildren, render } from "preact";
import { useRef, useState } from "preact/hooks";
import { Icon, type IconName, Logo } from "./icon";

/** A hue of theme.css, and the class that selects it. */
export type Tone = "plain" | "accent" | "good" | "warn" | "bad" | "violet";

export interface Link {
  label: string;
  href: string;
  current?: boolean;
}

const themeKey = "weir-theme";

/** Storage throws in a sandboxed frame, and the system's theme then stands. */
function withStorage<T>(action: (storage: Storage) => T): T | undefined {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

/** Draws a page into the document. The theme is the one given, or else the reader's last choice, or else the system's. */
export function mount(page: ComponentChildren, theme = withStorage((storage) => storage.getItem(themeKey))) {
  if (theme) document.documentElement.dataset.theme = theme;
  render(page, document.body.appendChild(document.createElement("div")));
}

function ThemeSwitch() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [theme, setTheme] = useState(document.documentElement.dataset.theme ?? system);
  const other = theme === "dark" ? "light" : "dark";
  const change = () => {
    document.documentElement.dataset.theme = other;
    withStorage((storage) => storage.setItem(themeKey, other));
    setTheme(other);
  };
  return (
    <button type="button" class="button quiet" aria-label={`Switch to the ${other} theme`} onClick={change}>
      <Icon name={other === "dark" ? "moon" : "sun"} />
    </button>
  );
}

export function Tabs({ label, links }: { label: string; links: Link[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {links.map((link) => (
        <a key={link.href} href={link.href} aria-current={link.current ? "page" : undefined}>
          {link.label}
        </a>
      ))}
    </nav>
  );
}

/** The masthead, and the page's column below it. */
export function Shell({ home, links, children }: { home?: string; links: Link[]; children: ComponentChildren }) {
  const main = useRef<HTMLElement>(null);
  return (
    <>
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="masthead">
        <div>
          <a class="brand" href={home}>
            <Logo />
            Weir
          </a>
          <Tabs label="Site" links={links} />
          <ThemeSwitch />
        </div>
      </header>
      <main class="page stack" ref={main} tabIndex={-1}>
        {children}
      </main>
    </>
  );
}

export function Badge({ tone = "plain", icon, children }: { tone?: Tone; icon?: IconName; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

export function Notice({ tone = "accent", children }: { tone?: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}
