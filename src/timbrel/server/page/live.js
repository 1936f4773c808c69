// Who is speaking now.

import { stream } from "./microphone.js";
import { clock, element, find, say, startStop } from "./view.js";

const section = find("#live"), now = find("#now"), heard = find("#heard");
const REMEMBERED = 5;

function show(text, kind = "") {
  if (now.textContent !== text) now.textContent = text;
  now.className = kind;
}

startStop(find("#listen"), "Stop", async ({ signal }) => {
  let last;
  heard.replaceChildren();
  say(section, "");
  try {
    const { error } = await stream(signal, ({ seconds, decision, speaker, reason, final }) => {
      const isDecided = decision !== "inconclusive", text = speaker ?? "Unknown voice";
      show(isDecided ? text : "Listening…", decision);
      if (!final) say(section, reason ?? "");
      if (!isDecided || speaker === last) return;
      last = speaker;
      heard.prepend(element("li", {}, `${clock(seconds)} ${text}`));
      heard.children[REMEMBERED]?.remove();
    });
    say(section, error?.message ?? "", Boolean(error));
  } finally {
    show("Not listening");
  }
});
