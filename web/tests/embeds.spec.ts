import { once } from "node:events";
import { readFile, stat } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "@playwright/test";
import { expect, run } from "./harness";
import { test as base, button, expectLane, narration, type View } from "./playground";

interface Blog {
  url: string;
  /** The markup of its one post. */
  post: string;
}

/** Another origin, with a post at / and the test's directory "site" at /deep/site/. */
const test = base.extend<{ blog: Blog }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  blog: async ({}, use, info) => {
    const server = createServer(async (request, response) => {
      const path = new URL(request.url ?? "", "http://localhost").pathname;
      const type = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" }[path.split(".").at(-1) ?? ""] ?? "text/html";
      const file = path.startsWith("/deep/site/") && (await readFile(join(info.outputPath("site"), basename(path))).catch(() => false));
      response
        .writeHead(file || path === "/" ? 200 : 404, { "Content-Type": type })
        .end(file || `<!doctype html><body style="width:520px">${blog.post}`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const blog = { url: `http://localhost:${(server.address() as AddressInfo).port}`, post: "" };
    await use(blog);
    server.closeAllConnections();
    server.close();
  },
});

async function snippet(page: Page): Promise<string> {
  await button(page, "Share or embed").click();
  return page.getByLabel("Embed it in a page").inputValue();
}

async function playToTheEnd(view: View) {
  await expect(narration(view)).toHaveText("Step 5 of 6 Poll 3");
  await view.getByLabel("Speed").selectOption("4");
  await button(view, "Play").click();
  await expect(button(view, "Replay")).toBeVisible();
  await expectLane(view, "bo", "start 6, end 6: accepted 0 1 2 3 4 5");
}

test("a page's snippet plays in another site's frame, where no other page may be", async ({ page, playground, blog }) => {
  await page.goto(`${playground}/playground/share-batch-optimized#step=5`);
  const others = `<iframe src="${playground}/embed?scenario=retention" sandbox="allow-scripts" height="500" style="position:fixed;top:0;right:0"></iframe>
    <iframe src="${playground}/playground/retention"></iframe>`;
  blog.post = (await snippet(page)) + others;
  await page.emulateMedia({ reducedMotion: "no-preference" });
  const refusal = page.waitForEvent("requestfailed", (request) => request.url().endsWith("/playground/retention"));
  await page.goto(blog.url);
  expect((await refusal).failure()?.errorText).toContain("BLOCKED");
  const frame = page.locator("iframe").first().contentFrame();
  await playToTheEnd(frame);
  await expect(frame.getByRole("link", { name: "Open in Weir" })).toHaveAttribute("href", /\/playground\/share-batch-optimized#t=3000/);
  expect(await frame.locator(".viewport").evaluate((box) => box.scrollHeight - box.clientHeight)).toBeLessThanOrEqual(1);
  await expect(page.locator("iframe").nth(1).contentFrame().getByRole("timer")).not.toHaveText("0.000 s"); // it has started by itself
});

test("an export is one small file that plays with no server", async ({ page }, info) => {
  const file = info.outputPath("page.html");
  run(["sim", "export", "share-batch-optimized", "--out", file]);
  expect((await stat(file)).size).toBeLessThan(300_000);
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(`${pathToFileURL(file)}#step=5`);
  await playToTheEnd(page);
  await expect(page.getByRole("region", { name: "Free play" })).toHaveCount(0);
  expect(requests.filter((url) => !url.startsWith("data:"))).toHaveLength(1);
});

test("the exported library works from a file and from any path of any host, and its embeds link back", async ({ page, blog }, info) => {
  run(["sim", "export", "--all", "--out", info.outputPath("site")]);
  await page.goto(`${pathToFileURL(info.outputPath("site", "index.html"))}`);
  await expect(page.locator(".scenarios li")).toHaveCount(JSON.parse(run(["sim", "list", "--json"])).length);
  await page.goto(`${blog.url}/deep/site/index.html#q=stopping+batch`);
  await page.getByRole("link", { name: /stopping at each batch/ }).click();
  await page.getByRole("link", { name: "Poll 3" }).click();
  await expect(page).toHaveURL(`${blog.url}/deep/site/share-batch-optimized.html#step=5`);
  blog.post = await snippet(page);
  await page.goto(blog.url);
  const frame = page.locator("iframe").contentFrame();
  await expect(frame.getByRole("link", { name: "Open in Weir" })).toHaveAttribute(
    "href",
    `${blog.url}/deep/site/share-batch-optimized.html#step=5`,
  );
  await playToTheEnd(frame);
});
