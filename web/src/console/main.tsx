import { mount, Shell } from "../views/shell";

const links = [
  { label: "Console", href: "/", current: true },
  { label: "Playground", href: "/playground" },
];

mount(
  <Shell home="/" links={links}>
    <h1>Console</h1>
  </Shell>,
);
