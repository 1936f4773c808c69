// Signing in, which shows the sections that the token may use.

import { call, token } from "./api.js";
import { startEnrolment } from "./enrol.js";
import "./live.js";
import { listSpeakers } from "./speakers.js";
import "./timeline.js";
import { find, guarded } from "./view.js";

const signIn = find("#sign-in");

const connect = guarded(signIn, async () => {
  const about = await call("GET", "about").catch((error) => {
    token.forget();
    throw error.code === "bad_token" ? new Error("That is not a token of this service.") : error;
  });
  signIn.hidden = true;
  find("#sign-out").hidden = false;
  find("#about").textContent = `System ${about.system}, false accepts held to ${+(100 * about.far).toPrecision(3)}%`;
  for (const section of document.querySelectorAll(`[data-role~=${about.role}]`)) section.hidden = false;
  find(about.role === "manage" ? "#name" : "#listen").focus();
  if (about.role !== "manage") return;
  startEnrolment(about.seconds_wanted);
  listSpeakers();
});

signIn.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  token.set(find("#token").value.trim());
  find("#token").value = "";
  connect();
};
find("#sign-out").onclick = () => {
  token.forget();
  location.reload();
};
// A file dropped beside its section would replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();
if (token.get()) connect();
