// Asking the server. The page's own address holds the token.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export class Offline extends Error {
  constructor() {
    super(
      "The server does not answer. Your edits are kept in this browser, and will be saved " +
        "when you run darknetpy review again.",
    );
  }
}

export async function ask(path, method = "GET", body = undefined) {
  let response, answer;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) });
    answer = await response.json();
  } catch {
    throw new Offline();
  }
  if (!response.ok) throw new Refusal(answer.error, response.status);
  return answer;
}
