// What stands above every page: the sections, the search, and any reason not to trust what is shown.
import { h } from "./dom.js";
import { time } from "./format.js";
import { showHelp } from "./keys.js";
import { server } from "./pulse.js";
import { go, href, param } from "./route.js";
import { SECTIONS } from "./sections.js";
import { themeButton } from "./theme.js";
import { button, valuesOf } from "./widgets.js";

/** @param {Event} event */
function search(event) {
  const { q } = valuesOf(event);
  event.preventDefault();
  if (!q) return;
  document.getElementById("search")?.blur();
  go(href(["find"], { q }));
}

/** @param {string} section */
export function topBar(section) {
  const { user } = server;
  return h(
    "header.bar",
    {},
    button("Skip to the page", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h(
      "a.brand",
      { href: href([]), title: user && `sqlsm ${user.version}` },
      h("img", { src: "icon.svg", alt: "" }),
      "sqlsm",
    ),
    h(
      "nav",
      { "aria-label": "Sections" },
      SECTIONS.map(({ path, title }) =>
        h("a", { href: href([path]), "aria-current": path === section && "page" }, title),
      ),
    ),
    h(
      "form.search",
      { role: "search", onsubmit: search },
      h("input", {
        id: "search",
        name: "q",
        type: "search",
        autocomplete: "off",
        "aria-label": "Find",
        placeholder: "Name, GUID or LID",
      }),
    ),
    user &&
      h(
        "span.user",
        {},
        user.name && user.name !== user.role && h("b", {}, user.name),
        ` ${user.role}`,
      ),
    themeButton(),
    button("?", showHelp, { class: "quiet", "aria-label": "Keys", title: "Keys" }),
  );
}

export function banners() {
  const { pulse, trouble } = server;
  if (trouble) {
    return h(
      "p.banner.critical",
      { role: "alert" },
      h("strong", {}, "Not live: "),
      `${trouble}. ${pulse ? `What is shown is from ${time(pulse.now)} UTC. ` : ""}Trying again.`,
    );
  }
  if (param("at")) return null;
  if (pulse?.role === "standby" && pulse.replication !== "in step") {
    return h(
      "p.banner.warning",
      { role: "alert" },
      h("strong", {}, "This is a standby's copy, and it is not in step. "),
      "The master may know more than is shown.",
    );
  }
  return (
    !pulse?.daemon_alive &&
    h(
      "p.banner.warning",
      { role: "alert" },
      h("strong", {}, "No sqlsmd is running on this database. "),
      "What is shown is what it last recorded, and the fabric may have changed since.",
    )
  );
}
