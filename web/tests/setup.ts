import { execFileSync } from "node:child_process";
import { binary, repository } from "./harness";

/** Builds the binary that the tests start, with the committed bundles in it. */
export default function setup() {
  execFileSync("go", ["build", "-o", binary, "./cmd/weir"], { cwd: repository, stdio: "inherit" });
}
