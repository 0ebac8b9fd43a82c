import { readFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import { expect, run } from "./harness";
import { button, expectLane, test } from "./playground";

const verdict = (page: Page, name: "Before" | "This run") => page.getByRole("region", { name, exact: true });

test("a changed setting runs again, with its verdict beside the one before and a link of its own", async ({ page, playground }) => {
  await page.goto(playground);
  await page.getByRole("searchbox").fill("Crash first COMMIT");
  await expect(page.getByRole("link", { name: /Compaction/ })).toHaveCount(0);
  await page.getByRole("link", { name: "With latest, a crash before the first commit loses records" }).click();
  await expect(verdict(page, "This run")).toContainText("1 processed once, 1 lost");

  await page.getByLabel("auto.offset.reset", { exact: true }).selectOption("earliest");
  await expect(verdict(page, "This run")).toContainText("4 processed once, 0 lost");
  await expect(verdict(page, "Before")).toContainText("1 processed once, 1 lost");
  await page.getByLabel("Seed", { exact: true }).fill("9007199254740993");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/#set=auto.offset.reset=earliest&seed=9007199254740993$/);

  await page.getByLabel("Another setting").fill("auto.offset.rest=none");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("the nearest is auto.offset.reset");
  await page.reload();
  await expect(verdict(page, "This run")).toContainText("seed 9007199254740993");
  await expect(verdict(page, "This run")).toContainText("0 lost");
  await button(page, "Undo all changes").click();
  await expect(verdict(page, "This run")).toContainText("1 lost");
  await page.goBack();
  await expect(verdict(page, "This run")).toContainText("0 lost");
});

test("free play goes on from a moment, and its link and its file repeat it", async ({ page, playground }, info) => {
  await page.goto(`${playground}/playground/share-batch-optimized#step=3`);
  const move = async (kind: string, choice: string, listed: string) => {
    await button(page, kind).click();
    await page.getByLabel("Choice").selectOption({ label: choice });
    await button(page, /^Do it at/).click();
    await expect(page.locator(".moves li").last()).toContainText(listed);
  };
  await move("Crash or start", "crash bo-1", "0.661 s: crash bo-1");
  await move("Add a consumer", "to group bo", "add a consumer to bo");
  await move("Write", "to orders", "write hello to orders");
  await move("Drop a message", "drop the next Produce response to shop", "drop the next");
  await expect(verdict(page, "This run")).toContainText("Group bo: 5 processed once, 0 lost, 2 duplicated");

  await button(page, "Share or embed").click();
  const link = await page.getByLabel("A link to this moment").inputValue();
  await page.goto("about:blank");
  await page.goto(link);
  await expect(page.locator(".moves li")).toHaveCount(4);
  const download = page.waitForEvent("download");
  await button(page, "Download").click();
  await (await download).saveAs(info.outputPath("mine.yaml"));
  expect(run(["sim", "run", info.outputPath("mine.yaml")])).toContain("group bo: 5 processed once, 0 lost, 2 duplicated");
});

test("edited YAML runs, its markup stays text, and a mistake loses nothing", async ({ page, playground }) => {
  const markup = "<img src=x onerror=alert(1)>";
  const yaml = `title: "${markup}"
duration: 2s
topics: [{name: constructor, records: ["<img src>", "<b>é</b>"]}]
actors: [{name: toString, type: consumer, config: {group.id: valueOf, auto.offset.reset: earliest}}]
steps: [{at: 1s, title: "${markup}", text: "${markup}"}]
`;
  await page.goto(`${playground}/playground/retention#step=1`);
  const editor = page.getByLabel("YAML");
  await editor.fill(yaml.replace("2s", "soon"));
  await editor.press("Control+Enter");
  await expect(page.getByRole("alert")).toContainText("retention.yaml line 2");
  await expect(editor).toHaveValue(/soon/);
  await editor.fill(yaml);
  await button(page, "Run").click();
  await expect(page).toHaveURL(/yaml=/);
  await page.reload();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await expect(page.locator(".record")).toHaveText(["<img src>", "<b>é</b>"]);
  await expectLane(page, "valueOf", "toString at 2: processed 0 1");
  await expect(page.locator("img")).toHaveCount(0);
  const download = page.waitForEvent("download");
  await button(page, "Download").click();
  expect(await readFile(await (await download).path(), "utf8")).toBe(yaml);

  await page.goto(page.url().slice(0, -40));
  await expect(page.getByRole("alert")).toContainText("This link is damaged");
});
