// Listing and deleting speakers and their recordings.

import { call } from "./api.js";
import { element, find, guarded, say } from "./view.js";

const section = find("#speakers"), list = find("#speakers ul"), more = find("#more");
const PAGE = 50;

function deleteButton(what, path, query) {
  const onclick = guarded(section, async () => {
    if (!confirm(`Delete ${what}? This cannot be undone.`)) return;
    await call("DELETE", path, query);
    await listSpeakers();
    say(section, `Deleted ${what}.`);
    find("#speakers-title").focus();
  });
  return element("button", { ariaLabel: `Delete ${what}`, onclick }, "Delete");
}

function row({ speaker, speech_seconds, recordings }) {
  const amount = (seconds) => element("small", {}, `${seconds.toFixed(1)} s of speech`);
  const rows = recordings.map(({ id, audio, speech_seconds }) =>
    element("li", {}, element("span", {}, audio, amount(speech_seconds)),
      deleteButton(`${speaker}'s ${audio}`, "recordings", { speaker, id })));
  const summary = element("summary", {}, element("b", {}, speaker), amount(speech_seconds));
  return element("li", {}, element("details", {}, summary, element("ul", {}, ...rows)),
    deleteButton(speaker, "speakers", { speaker }));
}

export const listSpeakers = guarded(section, async (after = "") => {
  const page = await call("GET", "speakers", { after, limit: PAGE });
  list[after ? "append" : "replaceChildren"](...page.map(row));
  say(section, list.children.length ? "" : "No one is enrolled yet.");
  more.hidden = page.length < PAGE;
  more.onclick = () => listSpeakers(page.at(-1).speaker);
});
