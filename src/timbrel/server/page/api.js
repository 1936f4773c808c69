// Calls to the service. URLs are relative, so that it works under any prefix of a proxy.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

function refusal({ code, message }) {
  return Object.assign(new Error(message), { code });
}

export async function call(method, path, query = {}, files = []) {
  const form = new FormData();
  for (const file of files) form.append("audio", file);
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    headers: { Authorization: `Bearer ${encodeURIComponent(token.get())}` },
    body: files.length ? form : undefined,
  }).catch(() => {
    throw new Error("the service cannot be reached");
  });
  if (response.status === 204) return null;
  const body = await response.json().catch(() => ({ error: { message: `HTTP ${response.status}` } }));
  if (body.error) throw refusal(body.error);
  return body;
}

// Resolves once the service is ready for samples. `ended` settles when the stream is over.
export function openStream(rate, onUpdate) {
  const url = new URL("live", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  let failure = new Error("the connection was lost");
  const ended = new Promise((resolve) => (socket.onclose = () => resolve(failure)));
  const send = (data) => socket.readyState === WebSocket.OPEN && socket.send(data);
  socket.onopen = () => send(JSON.stringify({ token: token.get(), rate }));
  return new Promise((resolve, reject) => {
    ended.then(reject);
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.error) failure = refusal(message.error);
      else if (message.ready) resolve({ send, ended });
      else onUpdate(message);
      if (message.final) failure = null;
    };
  });
}
