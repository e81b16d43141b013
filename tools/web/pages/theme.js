// Light or dark: the system's choice, until the user makes the other.
import { redraw } from "./redraw.js";
import { button } from "./widgets.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

export function theme() {
  return localStorage.getItem("theme") ?? systemTheme();
}

function apply() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

export function themeButton() {
  const other = theme() === "dark" ? "light" : "dark";
  const toggle = () => {
    if (other === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
    redraw();
  };
  return button("◐", toggle, {
    class: "quiet",
    "aria-label": `Use the ${other} theme`,
    title: `Use the ${other} theme`,
  });
}

apply();
systemIsDark.addEventListener("change", redraw);
