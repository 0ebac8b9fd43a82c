// What the playground's tests share: one server for each worker, and ways to read what is drawn.
import type { FrameLocator, Page } from "@playwright/test";
import { test as base, expect, start } from "./harness";

export const test = base.extend<object, { playground: string }>({
  playground: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const weir = await start(["playground"]);
      await use(weir.url);
      await weir.stop();
    },
    { scope: "worker" },
  ],
});

export type View = Page | FrameLocator;

export const button = (view: View, name: string | RegExp) => view.getByRole("button", { name, exact: true });

export const narration = (view: View) => view.getByRole("region", { name: "Player" }).getByRole("heading", { level: 2 });

/**
 * A lane in words, such as "start 0, end 1: acquired 0 1". It goes by where things are on the
 * screen: a mark has the offset of the slot above it, and so must a pointer's line.
 */
export function lane(view: View, name: string): Promise<string> {
  return view.locator(`[data-lane="${name}"]`).evaluate((element) => {
    const slots = [...(element.closest(".log")?.querySelectorAll(".slot") ?? [])].map((slot) => slot.getBoundingClientRect());
    const offsetAt = (x: number) => Math.round((x - (slots[0]?.left ?? 0)) / (slots[0]?.width ?? 1));
    const pointers = [...element.querySelectorAll(".pointer")].map((pointer) => {
      const box = pointer.getBoundingClientRect();
      const drawnAt = offsetAt(pointer.classList.contains("trails") ? box.right : box.left);
      return pointer.textContent?.endsWith(` ${drawnAt}`) ? pointer.textContent : `${pointer.textContent} drawn at ${drawnAt}`;
    });
    const states = new Map<string | undefined, number[]>();
    for (const mark of element.querySelectorAll<HTMLElement>(".mark")) {
      states.set(mark.dataset.state, [...(states.get(mark.dataset.state) ?? []), offsetAt(mark.getBoundingClientRect().left)]);
    }
    return `${pointers.join(", ")}: ${[...states].map(([state, offsets]) => `${state} ${offsets.join(" ")}`).join(", ")}`;
  });
}

export async function expectLane(view: View, name: string, drawn: string) {
  await expect.poll(() => lane(view, name), { intervals: [50] }).toBe(drawn);
}
