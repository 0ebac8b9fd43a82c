import { mount, Shell } from "../views/shell";

const links = [
  { label: "Console", href: "/" },
  { label: "Playground", href: "/playground", current: true },
];

mount(
  <Shell home="/" links={links}>
    <h1>Playground</h1>
  </Shell>,
);
