// call resolves to the answer's JSON, or throws what the controller said was wrong.
async function call(path, options) {
  const response = await fetch(`api/v1/${path}`, { signal: AbortSignal.timeout(15000), ...options });
  const isJSON = response.headers.get("Content-Type") === "application/json";
  if (response.ok && isJSON) return response.json();
  throw new Error(isJSON ? (await response.json()).error : `the answer was HTTP ${response.status}`);
}

export const get = (path, query) => call(`${path}?${new URLSearchParams(query)}`);

export const post = (path, token, body) =>
  call(path, { method: "POST", headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" }, body: JSON.stringify(body) });
