import { expect, test } from "./harness";

const keyed = ["produce", "--topic", "orders", "--property", "parse.key=true", "--property", "key.separator=:"];

test("a record is traced by its key, and from the record browser", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  const markup = "<img src=x onerror=alert(1)>";
  weir.tool([...keyed, "--producer-property", `client.id=${markup}`], "order 1&:teapot\norder-2:kettle\n");
  weir.tool(["consume", "--topic", "orders", "--group", "billing", "--from-beginning", "--max-messages", "2"]);

  await page.goto(weir.url);
  await page.getByRole("link", { name: "Trace" }).click();
  await page.getByLabel("Topic").fill("orders");
  await page.getByLabel("Key").fill("order 1&");
  await page.getByRole("button", { name: "Trace" }).click();
  const record = page.getByRole("region", { name: "Offset 0 of orders-0" });
  await expect(record).toContainText("teapot");
  await expect(record.getByRole("list", { name: "The record" })).toContainText(`written by client "${markup}"`);
  await expect(record.getByRole("list", { name: "Group billing" })).toContainText("passed by the commit of offset 2");
  await expect(record.getByRole("list", { name: "Group billing" })).toContainText("served to client");
  await expect(page.getByText("The history goes back to")).toBeVisible();

  await page.goto(`${weir.url}/#/topics/orders/0?record=0-1`);
  await page.getByRole("link", { name: "Trace this record" }).click();
  await expect(page.getByRole("region", { name: "Offset 1 of orders-0" })).toContainText("kettle");
  await page.getByLabel("Offset", { exact: true }).fill("9");
  await page.keyboard.press("Enter");
  await expect(page.getByText("has no offset 9 yet")).toBeVisible();
});

test("a long search shows its progress, and can be stopped", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  weir.tool(keyed, "a:teapot\n");
  // The broker's answer becomes the first part of a longer search, whose second part never comes.
  await page.route(/\/trace\?/, async (route) => {
    if (route.request().url().includes("cursor=onward")) return;
    const trace = await (await route.fetch()).json();
    await route.fulfill({ json: { ...trace, search: { ...trace.search, total: 4, cursor: "onward" } } });
  });
  const secondPart = page.waitForRequest(/cursor=onward/);
  await page.goto(`${weir.url}/#/trace?topic=orders&key=a`);
  await secondPart;
  await expect(page.getByRole("progressbar")).toHaveJSProperty("position", 0.25);
  const abandoned = page.waitForEvent("requestfailed");
  await page.getByRole("button", { name: "Stop" }).click();
  expect((await abandoned).url()).toContain("cursor=onward");
  await expect(page.getByText("The search was stopped before its end.")).toBeVisible();
  await expect(page.getByRole("region", { name: "Offset 0 of orders-0" })).toContainText("teapot");
});
