import { expect, test } from "./harness";

const consume = ["consume", "--topic", "orders", "--group", "billing", "--from-beginning", "--max-messages", "1"];

test("an empty list of findings is good news only if the audit could see", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  const verdict = page.locator(".card.empty");
  await page.goto(`${weir.url}/#/findings`);
  await expect(verdict).toHaveText("No group has read yet, and the audit has found nothing.");
  await expect(verdict.locator("svg")).toHaveCount(0);

  weir.tool(["produce", "--topic", "orders"], "teapot\n");
  weir.tool(consume);
  await expect(page.getByText("Covered 1 group in 1 partition: 1 record served, 1 committed.")).toBeVisible();
  await expect(verdict).toHaveText("The audit has found nothing.");
  await expect(verdict.locator("svg")).toHaveCount(1);

  // A broker in memory cannot be crashed and started again, so its answer is given a blind spot.
  const report = await (await page.request.get(`${weir.url}/api/v1/audit`)).json();
  const spot = { cause: "interrupted", kinds: ["skipped"], explanation: "It lost track.", fix: "Run it again." };
  await page.route(/\/api\/v1\/audit/, (route) => route.fulfill({ json: { ...report, blind_spots: [spot] } }));
  await expect(page.getByRole("list", { name: "Blind spots" })).toHaveText("interrupted It lost track. Run it again.");
  await expect(verdict).toHaveText("In what it could see, the audit has found nothing.");
  await expect(verdict.locator("svg")).toHaveCount(0);
});

test("a finding of a deleted topic does not lead to its successor's records", async ({ page, serve }) => {
  const weir = await serve("--topic", "orders");
  weir.tool(["produce", "--topic", "orders"], "teapot\n");
  weir.tool(consume);
  weir.tool(["produce", "--topic", "orders"], "kettle\n");
  weir.tool(["consumer-groups", "--reset-offsets", "--group", "billing", "--topic", "orders", "--to-latest", "--execute"]);
  await page.goto(`${weir.url}/#/findings`);
  const finding = page.getByRole("listitem").filter({ hasText: "commit-past-served" });
  await expect(finding.getByRole("link", { name: /^orders-0 at/ })).toBeVisible();

  weir.tool(["topics", "--delete", "--topic", "orders"]);
  weir.tool(["topics", "--create", "--topic", "orders"]);
  await expect(finding).toContainText("topic since deleted");
  await expect(finding.getByRole("link", { name: /^orders-0 at/ })).toHaveCount(0);
});
