import { useEffect, useLayoutEffect } from "preact/hooks";
import { Logo } from "../views/icon";
import type { Opening, Run } from "./data";
import { fragment, pageAddress } from "./link";
import { Failure } from "./parts";
import { useWatch } from "./playback";
import { Player } from "./player";
import { useSession } from "./session";
import { Summary } from "./verdict";

function overflows(box: Element | null): boolean {
  return box !== null && box.scrollHeight > box.clientHeight + 1;
}

/** Shrinks the stage until the frame holds it, but no further than can be read; the rest scrolls. */
function fitStage() {
  const viewport = document.querySelector<HTMLElement>(".viewport");
  for (let percent = 100; viewport && percent >= 70; percent -= 5) {
    viewport.style.setProperty("--zoom", `${percent / 100}`);
    if (!overflows(viewport)) return;
  }
}

export function Embed({ opening, run }: { opening: Opening; run: Run }) {
  const session = useSession(opening, run);
  const { playback } = session;
  const index = useWatch(playback, () => playback.index);
  const ended = index === playback.last;
  useEffect(() => {
    if (overflows(document.querySelector(".viewport"))) fitStage(); // the stage has grown
  }, [index]);
  useLayoutEffect(() => {
    fitStage();
    addEventListener("resize", fitStage);
    return () => removeEventListener("resize", fitStage);
  }, [playback]);
  return (
    <main class="embed">
      <Failure session={session} origin="link" />
      <Player playback={playback} autoplay={!session.busy}>
        <footer>
          <h1>{playback.trace.title}</h1>
          {ended && <Summary trace={playback.trace} />}
          <a
            class="brand"
            href={pageAddress(opening, run.trace.name) + fragment(session.written, playback.moment)}
            target="_blank"
            rel="noopener"
          >
            <Logo />
            Open in Weir
          </a>
        </footer>
      </Player>
    </main>
  );
}
