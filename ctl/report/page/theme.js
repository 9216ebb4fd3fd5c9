// Light or dark: as the system has it, until the reader switches.

import { button, span } from "page/dom.js";
import { repaintForTheme } from "page/scrolling-canvas.js";

const system = matchMedia("(prefers-color-scheme: dark)");

/**
 * Sets the theme, and returns the button that switches it.
 * @param {string} chosen "light", "dark", or anything else for the system's
 * @param {(theme: string) => void} remember
 */
export function themeButton(chosen, remember) {
  const { dataset } = document.documentElement;
  function apply() {
    const dark = chosen === "dark" || (chosen !== "light" && system.matches);
    dataset.theme = dark ? "dark" : "light";
    repaintForTheme();
  }
  function toggle() {
    chosen = dataset.theme === "dark" ? "light" : "dark";
    remember(chosen);
    apply();
  }
  system.addEventListener("change", apply);
  apply();
  const label = "Switch between light and dark";
  return button(span("half-moon"), toggle, { id: "theme", "aria-label": label });
}
