import { expect, test } from "./harness";

test("the choice of light or dark outlasts the page", async ({ page, serve }) => {
  const weir = await serve();
  await page.goto(weir.url);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByRole("button", { name: "Switch to the dark theme" }).click();
  await page.getByRole("link", { name: "Playground", exact: true }).click();
  await expect(page.getByRole("button", { name: "Switch to the light theme" })).toBeVisible();
  expect(await background()).not.toBe(light);
});
