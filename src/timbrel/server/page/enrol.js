// Enrolling from the microphone or from files.

import { call } from "./api.js";
import { stream, wavFile } from "./microphone.js";
import { listSpeakers } from "./speakers.js";
import { find, guarded, onFiles, say, startStop } from "./view.js";

const section = find("#enrol"), name = find("#name"), meter = find("#needed"), retry = find("#retry");
const LONGEST_SECONDS = 120;

function showMeter(seconds) {
  meter.value = Math.min(seconds, meter.max);
  const needed = Math.ceil(meter.max - seconds);
  find("#needed-text").textContent = needed > 0 ? `Speech still needed: ${needed} s` : "Enough speech";
}

function chosenName() {
  if (name.value.trim()) return name.value.trim();
  name.focus();
  throw new Error("Type a name first.");
}

async function secondsHeld(speaker) {
  try {
    return (await call("GET", "recordings", { speaker })).speech_seconds;
  } catch (error) {
    if (error.code === "not_found") return 0;
    throw error;
  }
}

async function enrol(speaker, files, force = false) {
  retry.hidden = true;
  say(section, "Enrolling…");
  try {
    const result = await call("POST", "recordings", { speaker, force }, files);
    const again = result.already_enrolled.length ? `, ${result.already_enrolled.length} already enrolled` : "";
    const summary = `${result.speaker}: ${result.added.length} added${again}, ${result.speech_seconds.toFixed(1)} s of speech in all.`;
    say(section, [summary, ...result.warnings.map((warning) => `Warning: ${warning}`)].join("\n"));
    showMeter(result.speech_seconds);
    listSpeakers();
  } catch (error) {
    // The recording is kept, so that it need not be spoken again.
    const mismatch = error.code === "voice_mismatch";
    retry.textContent = mismatch ? `Enrol as ${speaker} anyway` : "Try again";
    retry.onclick = guarded(section, () => enrol(speaker, files, mismatch));
    retry.hidden = !mismatch && ![undefined, "busy", "bad_store"].includes(error.code);
    throw mismatch ? new Error(error.message.replace(/; --force.*/, "")) : error;
  }
}

startStop(find("#record"), "Stop and enrol", async (running) => {
  const speaker = chosenName(), held = await secondsHeld(speaker), blocks = [];
  showMeter(held);
  say(section, "Recording. Talk about anything.");
  const { rate, error } = await stream(running.signal, (update) => {
    showMeter(held + update.speech_heard);
    const isEnough = held < meter.max && held + update.speech_heard >= meter.max;
    if (isEnough || update.seconds > LONGEST_SECONDS) running.abort();
  }, (block) => blocks.push(block));
  if (error && !blocks.length) throw error;
  await enrol(speaker, [wavFile(blocks, rate)]);
});

onFiles(section, (files) => enrol(chosenName(), files));
name.onchange = guarded(section, async () => {
  const asked = name.value.trim(), shown = meter.value;
  const seconds = asked ? await secondsHeld(asked) : 0;
  if (meter.value === shown) showMeter(seconds);
});

export function startEnrolment(secondsWanted) {
  meter.max = secondsWanted;
  showMeter(0);
}
