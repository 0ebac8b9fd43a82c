// Bundles each page into internal/httpapi/assets. With --check it only says whether those files are fresh.
import { readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { build } from "esbuild";

const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: { console: "src/console/main.tsx", playground: "src/playground/main.tsx" },
  outdir: "../internal/httpapi/assets",
  bundle: true,
  minify: true,
  write: false,
  target: ["chrome123", "firefox121", "safari17.5"],
  banner: { js: "/* Built from web/src by `make web`. Includes Preact: MIT License, Copyright (c) 2015-present Jason Miller. */" },
  logLevel: "warning",
});

for (const file of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(file.path, file.contents);
  } else if (!readFileSync(file.path).equals(file.contents)) {
    console.error(`${relative(".", file.path)} is not what web/src builds; run \`make web\` and commit the result`);
    process.exitCode = 1;
  }
}
