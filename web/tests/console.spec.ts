import { type ChildProcess, spawn } from "node:child_process";
import type { Page } from "@playwright/test";
import { binary, expect, test, type Weir } from "./harness";

const clients: ChildProcess[] = [];

/** Starts a client that runs until the test ends. */
function keepRunning(weir: Weir, ...args: string[]) {
  const client = spawn(binary, [...args, "--bootstrap-server", weir.kafka], { stdio: ["pipe", "ignore", "ignore"] });
  clients.push(client);
  return client;
}

test.afterEach(() => {
  for (const client of clients.splice(0)) client.kill("SIGKILL");
});

const rows = (page: Page, table: string) => page.getByRole("table", { name: table }).locator("tbody tr");
const withoutCommits = ["--command-property", "enable.auto.commit=false"];

test("a real client's skipped record is found, drawn and explained", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  const consume = ["consume", "--topic", "orders", "--group", "billing", ...withoutCommits];
  weir.tool(["produce", "--topic", "orders"], "teapot\n");
  weir.tool([...consume, "--from-beginning", "--max-messages", "1"]);
  weir.tool(["produce", "--topic", "orders"], "kettle\n");
  keepRunning(weir, ...consume);

  await page.goto(weir.url);
  await page.getByRole("link", { name: "Findings" }).click();
  const finding = page.getByRole("listitem").filter({ hasText: "reset-to-latest" });
  await finding.getByRole("link", { name: /^orders-0 at/ }).click();
  await expect(page.locator('[data-lane="billing"]').getByRole("img", { name: "offset 1: skipped" })).toBeVisible();
  await expect(rows(page, "Records").filter({ hasText: "kettle" })).toContainText("skipped: billing");
  await page.locator(".drawing p", { hasText: "restarted at the end" }).getByRole("link", { name: "See why" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("a crash before the first commit loses records");
});

test("markup in a record, a group's name or a client's id is shown as text", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  const markup = "<img src=x onerror=alert(1)><u>&amp;#?/";
  const split = ["parse.key=true", "parse.headers=true"].flatMap((property) => ["--reader-property", property]);
  weir.tool(["produce", "--topic", "orders", ...split], `${markup}:${markup}\t${markup}\t${markup}\u202egnp.exe\n`);
  keepRunning(weir, "consume", "--topic", "orders", "--group", markup, "--command-property", `client.id=${markup}`, ...withoutCommits);
  const expectOnlyText = () => expect(page.locator("img, u")).toHaveCount(0);

  await page.goto(`${weir.url}/#/groups`);
  await page.getByRole("link", { name: markup }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await expect(rows(page, "Offsets")).toContainText(markup);
  await expect(page.getByRole("list", { name: "Findings" })).toContainText(markup);
  await expectOnlyText();
  await rows(page, "Offsets").getByRole("link").click();
  await page.getByRole("button", { name: "Open offset 0" }).click();
  await expect(page.getByRole("region", { name: "Key" }).locator("pre")).toHaveText(markup);
  await expect(page.getByRole("region", { name: "Value" }).locator("pre")).toHaveText(`${markup}‹U+202E›gnp.exe`);
  await expect(rows(page, "Headers").getByRole("cell")).toHaveText([markup, markup]);
  await expectOnlyText();
});

test("an empty broker says how to begin, and a record is then written and read by keyboard", async ({ page, serve }) => {
  const weir = await serve();
  await page.goto(weir.url);
  const command = await page.getByRole("region", { name: "How to begin" }).locator("pre").first().innerText();
  expect(command).toContain(weir.kafka);
  weir.tool(command.split(" ").slice(1));

  const pressOn = async (role: "link" | "button", name: string) => {
    const target = page.getByRole(role, { name, exact: true });
    await expect(target).toBeVisible();
    for (let tabs = 0; !(await target.evaluate((element) => element === document.activeElement)); tabs++) {
      expect(tabs, `tabs to reach ${name}`).toBeLessThan(40);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await pressOn("link", "orders");
  await expect(page.getByRole("heading", { level: 1, name: "orders" })).toBeFocused();
  await pressOn("link", "orders-2");
  await pressOn("button", "Write a record");
  await page.getByRole("textbox", { name: "Value" }).fill('{"id":12345678901234567890,"tags":[],"note":"a, {b}"}');
  await pressOn("button", "Write");
  await expect(page.getByRole("dialog")).toContainText("Written at offset 0 of orders-2");
  await page.keyboard.press("Escape");
  await pressOn("button", "Open offset 0");
  const value = page.getByRole("region", { name: "Value" }).locator("pre");
  expect(await value.textContent()).toBe('{\n  "id": 12345678901234567890,\n  "tags": [],\n  "note": "a, {b}"\n}');
  await page.getByRole("dialog").getByRole("button", { name: "Hex" }).press("Enter");
  await expect(value).toContainText("0000 7b 22 69 64 22");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Open offset 0" })).toBeFocused();
});

test("the browser tails, seeks, pages and filters, and shows a transaction's end", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders", "--enable-faults");
  weir.tool(["produce", "--topic", "orders"], Array.from({ length: 100 }, (_, i) => `order ${i}.\n`).join(""));
  await page.goto(`${weir.url}/#/topics/orders/0`);
  const first = rows(page, "Records").first();
  await expect(first).toContainText("order 99.");
  keepRunning(weir, "produce", "--topic", "orders", "--transactional-id", "checkout", "--sync").stdin?.write("unsure\n");
  await expect(first).toContainText("in a transaction");
  await expect(page.locator('[data-pointer="last-stable"]')).toContainText("100");

  await page.getByRole("link", { name: "Transactions" }).click();
  await rows(page, "Open transactions").filter({ hasText: "checkout" }).getByRole("button", { name: "Abort" }).click();
  await expect(page.getByText("No transaction is open.")).toBeVisible();
  await page.goBack();
  await expect(first).toContainText("abort marker");
  await expect(rows(page, "Records").nth(1)).toContainText(/unsure.*aborted/);

  await page.getByRole("spinbutton", { name: "Offset" }).fill("40");
  await page.keyboard.press("Enter");
  await expect(first).toContainText("order 40.");
  await page.getByRole("button", { name: "Older" }).click();
  await expect(first).toContainText("order 15.");
  await page.getByRole("combobox", { name: "Seek by" }).selectOption("time");
  await page.getByLabel("Time", { exact: true }).fill("2001-01-01T00:00");
  await page.getByRole("button", { name: "Seek" }).click();
  await expect(first).toContainText("order 0.");
  await page.getByRole("searchbox").fill("ORDER 7");
  await expect(rows(page, "Records")).toHaveCount(11);

  await weir.stop();
  await expect(page.getByRole("button", { name: /^No answer/ })).toBeVisible();
});

test("a group's lag is followed, and a rule added in the page acts on a client", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders", "--enable-faults");
  weir.tool(["consumer-groups", "--reset-offsets", "--group", "billing", "--topic", "orders", "--to-earliest", "--execute"]);
  await page.goto(`${weir.url}/#/faults`);
  const form = page.getByRole("form", { name: "Add a rule" });
  await form.getByLabel("API").fill("Prodce");
  await form.getByLabel("Times to act").fill("1");
  await page.keyboard.press("Enter");
  await expect(form.getByRole("alert")).toContainText("Prodce");
  await form.getByLabel("API").fill("Produce");
  await page.keyboard.press("Enter");
  await expect(rows(page, "Rules")).toContainText("api=Produce count=1");

  await page.getByRole("link", { name: "Groups", exact: true }).click();
  await page.getByRole("link", { name: "billing" }).click();
  await expect(page.getByRole("img", { name: "The lag went from 0 to 0" })).toBeVisible();
  weir.tool(["produce", "--topic", "orders"], "a\nb\nc\n");
  await expect(page.getByRole("img", { name: "The lag went from 0 to 3" })).toBeVisible();
  await page.getByRole("link", { name: "Faults" }).click();
  await expect(rows(page, "Rules").getByRole("cell").last()).toHaveText("1");
});
