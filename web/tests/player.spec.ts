import type { Run } from "../src/playground/data";
import { expect } from "./harness";
import { button, expectLane, narration, test } from "./playground";

const sixSteps = [
  { title: "Idle", end: 0, rl: ": ", bo: ": " },
  { title: "Three batches are written", end: 6, rl: ": ", bo: ": " },
  { title: "Poll 1", end: 6, rl: "start 0, end 2: acquired 0 1 2", bo: "start 0, end 1: acquired 0 1" },
  { title: "Poll 2", end: 6, rl: "start 3, end 5: accepted 0 1 2, acquired 3 4 5", bo: "start 2, end 3: accepted 0 1, acquired 2 3" },
  { title: "Poll 3", end: 6, rl: "start 6, end 6: accepted 0 1 2 3 4 5", bo: "start 4, end 5: accepted 0 1 2 3, acquired 4 5" },
  { title: "Both are drained", end: 6, rl: "start 6, end 6: accepted 0 1 2 3 4 5", bo: "start 6, end 6: accepted 0 1 2 3 4 5" },
];

test("share-batch-optimized has the right offsets at each of its six steps, both ways", async ({ page, playground }) => {
  await page.goto(`${playground}/playground/share-batch-optimized`);
  const expectStep = async (index: number) => {
    const { title, end, rl, bo } = sixSteps[index] as (typeof sixSteps)[0];
    await expect(narration(page)).toHaveText(`Step ${index + 1} of 6 ${title}`);
    await expect(page.locator('[data-pointer="high-watermark"]')).toHaveText(`high watermark ${end}`);
    await expect(page.locator(".record")).toHaveText(["m0", "m1", "m2", "m3", "m4", "m5"].slice(0, end));
    await expectLane(page, "rl", rl);
    await expectLane(page, "bo", bo);
  };
  await expectStep(0);
  for (let index = 1; index < 6; index++) {
    await button(page, "Next step").click();
    await expectStep(index);
  }
  const batchEnds = page.locator('.slot[data-joins-next="false"] .offset');
  await expect(batchEnds).toHaveText(["1", "3", "5"]);
  for (let index = 4; index >= 0; index--) {
    await page.keyboard.press("ArrowLeft");
    await expectStep(index);
  }
});

test("a link opens step 3 on a broker, records fly on to step 4, and the address follows", async ({ page, serve }) => {
  const weir = await serve();
  await page.emulateMedia({ reducedMotion: "no-preference" });
  await page.goto(`${weir.url}/playground/share-batch-optimized#step=3`);
  await expect(narration(page)).toHaveText("Step 3 of 6 Poll 1");
  await expect(page.getByRole("timer")).toHaveText("0.660 s");
  await expectLane(page, "bo", "start 0, end 1: acquired 0 1");
  const flown = await page.locator(".sky").evaluateHandle((sky) => {
    const labels: (string | null)[] = [];
    const observer = new MutationObserver((changes) => labels.push(...changes.flatMap((c) => [...c.addedNodes].map((n) => n.textContent))));
    observer.observe(sky, { childList: true });
    return labels;
  });
  await page.keyboard.press("ArrowRight");
  await expect(page).toHaveURL(/#step=4$/);
  expect(await flown.jsonValue()).toEqual(expect.arrayContaining(["accept", "m2", "m5"]));

  await page
    .getByRole("listitem")
    .filter({ hasText: "writes m2, m3" })
    .getByRole("button", { name: "Produce request and response" })
    .click();
  await expect(page.locator(".exchange pre")).toContainText(["0: m2", "BaseOffset: 2"]);
});

test("the keys play, pause, step and scrub, and leave fields alone", async ({ page, playground }) => {
  await page.goto(`${playground}/playground/offset-reset-data-loss#step=3`);
  await expectLane(page, "g", ": "); // A is dead, and nothing has passed its record yet
  await page.keyboard.press("Space");
  await expect(button(page, "Pause")).toBeVisible();
  await page.keyboard.press("k");
  await page.keyboard.press("+");
  await expect(page.getByLabel("Speed")).toHaveValue("2");
  await page.getByRole("slider").press("End");
  await expectLane(page, "g", "committed 4, B at 4: lost 2, processed 3");
  await expect(page.getByRole("img", { name: "offset 2: lost" })).toBeVisible();
  await page.getByLabel("Another setting").pressSequentially("0 k");
  await expect(page.getByRole("timer")).toHaveText("20.000 s");
  await button(page, "Replay").press("0");
  await page.keyboard.press("Shift+ArrowRight");
  await expect(page.locator(".caption p")).toHaveText("A starts");
});

test("a transaction's records are open, and then aborted, on a phone", async ({ page, playground }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.goto(`${playground}/playground/txn-timeout#t=4000`);
  await expect(page.locator('.record[data-state="open"]')).not.toHaveCount(0);
  await expect(page.locator('[data-pointer="last-stable"]')).toHaveText("last stable 0");
  await page.getByRole("slider").press("End");
  await expect(page.locator('.record[data-state="aborted"]')).not.toHaveCount(0);
  await expect(page.getByRole("img", { name: "abort marker" })).toBeVisible();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test("a trace of a cluster is drawn with its replicas", async ({ page, playground }) => {
  await page.route("**/playground/run", async (route) => {
    const run: Run = await (await route.fetch()).json();
    const replicas = { 1: { end: 8, in_sync: true }, 2: { end: 6, in_sync: true }, 3: { end: 2, in_sync: false } };
    run.trace.state.nodes = { 1: { up: true, cut_off: false }, 2: { up: true, cut_off: false }, 3: { up: true, cut_off: true } };
    Object.assign(run.trace.state.partitions?.["orders-0"] ?? {}, { high_watermark: 6, leader: 1, leader_epoch: 4, replicas });
    await route.fulfill({ json: run });
  });
  await page.goto(`${playground}/playground/auto-commit-crash#seed=2`);
  await expect(page.locator(".replica .role")).toHaveText(["8 leader", "6 in sync", "2 cut off, out of sync"]);
  await expect(page.locator('.record[data-state="uncommitted"]')).toHaveText(["m6", "m7"]);
  await expect(page.getByText("leader epoch 4")).toBeVisible();
});

test("a cut link is shown at both of its ends", async ({ page, playground }) => {
  await page.route("**/playground/run", async (route) => {
    const run: Run = await (await route.fetch()).json();
    const sound = { up: true, cut_off: false };
    run.trace.state.nodes = { 1: { ...sound, cut_from: { 2: true, 3: false } }, 2: { ...sound, cut_from: { 1: true } }, 3: sound };
    await route.fulfill({ json: run });
  });
  await page.goto(`${playground}/playground/auto-commit-crash#seed=2`);
  await expect(page.getByText(/no link to/)).toHaveText(["node 1 no link to 2", "node 2 no link to 1"]);
});
