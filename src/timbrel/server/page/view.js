// Small helpers for the page. Text only ever goes in as text.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function say(section, text, isError = false) {
  const status = section.querySelector(".status");
  status.textContent = text;
  status.classList.toggle("error", isError);
}

// `action`, with any error shown in the section.
export const guarded = (section, action) => async (...values) => {
  try {
    await action(...values);
  } catch (error) {
    say(section, error.message, true);
  }
};

// Files that are chosen in the section's input, or dropped anywhere on it.
export function onFiles(section, action) {
  const input = section.querySelector("input[type=file]");
  const take = guarded(section, (files) => files.length && action(files));
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
  section.ondragover = section.ondragleave = section.ondrop = (event) => {
    event.preventDefault();
    section.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
}

// A button that starts `action`, and when pressed again aborts the signal that it was given.
export function startStop(button, stopText, action) {
  const startText = button.textContent;
  let running = null;
  button.onclick = guarded(button.closest("section"), async () => {
    if (running) return running.abort();
    running = new AbortController();
    button.textContent = stopText;
    try {
      await action(running);
    } finally {
      running = null;
      button.textContent = startText;
    }
  });
}
