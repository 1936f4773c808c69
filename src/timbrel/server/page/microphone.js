// The microphone, streamed to the service.

import { openStream } from "./api.js";

// A browser's clean-up changes a voice, so it is turned off.
const PLAIN = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

// Streams until `signal` aborts or the service ends it. Resolves to the rate, and any error.
export async function stream(signal, onUpdate, onSamples = () => {}) {
  if (!navigator.mediaDevices) throw new Error("the microphone needs https, or localhost");
  const media = await navigator.mediaDevices.getUserMedia({ audio: PLAIN }).catch((error) => {
    throw new Error(`cannot use the microphone: ${error.message}`);
  });
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const { send, ended } = await openStream(context.sampleRate, onUpdate);
    const capture = new AudioWorkletNode(context, "capture", {
      numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit",
    });
    capture.port.onmessage = ({ data }) => {
      if (signal.aborted) return;
      onSamples(data);
      send(data);
    };
    context.createMediaStreamSource(media).connect(capture);
    if (signal.aborted) send("end");
    signal.addEventListener("abort", () => send("end"));
    return { rate: context.sampleRate, error: await ended };
  } finally {
    media.getTracks().forEach((track) => track.stop());
    context.close();
  }
}

export function wavFile(blocks, rate) {
  const bytes = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const parts = [
    "RIFF", Uint32Array.of(36 + bytes), "WAVEfmt ", Uint32Array.of(16), Uint16Array.of(1, 1),
    Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16), "data", Uint32Array.of(bytes), ...blocks,
  ];
  return new File(parts, `microphone ${new Date().toISOString().slice(0, 19)}.wav`);
}
