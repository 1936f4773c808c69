// Who spoke when in a file.

import { call } from "./api.js";
import { clock, element, find, onFiles, say } from "./view.js";

const section = find("#timeline"), lanes = find("#lanes"), table = find("#timeline details");
const shown = (speaker) => speaker ?? "(unknown)";

function lane(speaker, turns, length) {
  const bars = turns.filter((turn) => turn.speaker === speaker).map(({ start, end }) => {
    const bar = element("span", { title: `${clock(start)} to ${clock(end)}` });
    bar.style.left = `${(100 * start) / length}%`;
    bar.style.width = `${(100 * (end - start)) / length}%`;
    return bar;
  });
  return element("div", { className: speaker === null ? "lane unknown" : "lane" }, ...bars);
}

onFiles(section, async (files) => {
  lanes.replaceChildren();
  table.hidden = true;
  say(section, "Listening…");
  const turns = await call("POST", "timeline", {}, files);
  say(section, `${files[0].name}: ${turns.length || "no"} turn${turns.length === 1 ? "" : "s"} of speech.`);
  if (!turns.length) return;
  const length = turns.at(-1).end;
  for (const speaker of new Set(turns.map((turn) => turn.speaker))) {
    lanes.append(element("span", {}, shown(speaker)), lane(speaker, turns, length));
  }
  const marks = [0, length / 2, length].map((seconds) => element("span", {}, clock(seconds)));
  lanes.append(element("div", { className: "axis" }, ...marks));
  table.querySelector("tbody").replaceChildren(...turns.map(({ start, end, speaker }) =>
    element("tr", {}, ...[clock(start), clock(end), shown(speaker)].map((text) => element("td", {}, text)))));
  table.hidden = false;
});
