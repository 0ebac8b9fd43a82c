import { mount, Notice } from "../views/shell";
import { Catalog } from "./catalog";
import type { Opening } from "./data";
import { Embed } from "./embed";
import { indexAddress, parameters, unpack } from "./link";
import { Page } from "./parts";
import { ScenarioPage } from "./scenario";
import "./pages.css";

function start(opening: Opening) {
  const { catalog, run, error } = opening;
  // An export has no /embed, so each of its pages is its own.
  const embedded = opening.embedded || (opening.host !== "server" && parameters().has("embed"));
  const problem = <Notice tone="bad">{error}</Notice>;
  if (error || !run)
    mount(
      embedded ? (
        problem
      ) : (
        <Page opening={opening}>
          <h1>This page cannot be shown</h1>
          {problem}
          <a href={indexAddress(opening)}>See all the scenarios</a>
        </Page>
      ),
    );
  else if (catalog) mount(<Catalog opening={opening} catalog={catalog} />);
  else if (embedded) mount(<Embed opening={opening} run={run} />, parameters().get("theme"));
  else mount(<ScenarioPage opening={opening} run={run} />);
}

void unpack(document.getElementById("opening")?.textContent ?? "").then((text) => start(JSON.parse(text)));
