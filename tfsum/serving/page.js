const [form, text, limits, progress, problem, summaries, template] =
  ["form", "#text", "#limits", "#progress", "#problem", "#summaries", "template"]
    .map((name) => document.querySelector(name));

const TIMEOUT_SECONDS = 60;
const EXPLANATIONS = {
  unmet: "No summary was found that meets this limit",
  unsupported: "The article may not say this. Read it before you print",
  name: "The article doesn't have this name",
  number: "The article doesn't have this number",
  quotation: "The article doesn't have this quotation word for word",
  // Exports of release 0.2.0 and earlier still give these two.
  negation: "A “not” may have been lost or added",
  reversal: "The article may say the opposite",
  "not checked": "These checks can't read this language, and were not made",
  cut: "The article is long, and only its beginning was read",
  unreadable: "The model can't read many of this article's characters",
  unfamiliar: "This text is unlike those that the model learned from",
};
const LIMIT_LABELS = {
  max_chars: "Most characters",
  must_include: "Must include",
  never: "Never",
  faithful: "Names and numbers",
};
// These read a list of phrases as tfsum/checking/phrases.py does. They serve only to name the
// phrases that a summary lacks: the export gets the list as it was typed.
const QUOTE = "[\"“”„«»'‘’‚‹›`「」『』]";
const SEPARATOR = new RegExp(
  `[;|\\t，、；｜､،؛]|(?<!\\p{N}),|,(?!\\p{N}{2,3}\\b)|(?<=${QUOTE}) *(?=${QUOTE})`, "u");
const QUOTED = new RegExp(`^(?:\\[?${QUOTE} *)*([^"“”„«»]*?)(?: *${QUOTE}\\]?)*$`, "u");
const WORD = /(?:[^\P{L}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]|\p{M}|\p{N}(?:[.,]\p{N})?)+|\S/gu;
const STROKED = { ø: "o", ł: "l", đ: "d", ı: "i" };

limits.hidden = form.dataset.signature !== "with_checks"; // An older export takes none.

let pending = null; // The controller of the request whose answer is still wanted.

function reset() {
  pending?.abort();
  pending = null;
  summaries.replaceChildren();
  progress.textContent = problem.textContent = "";
}

// Turns "name: Leeds, Tay; cut" into kinds with their words.
function parseWarnings(warnings) {
  return warnings.split("; ").filter(Boolean).map((warning) => {
    const [kind, words] = warning.split(": ");
    const named = words?.split(", ") ?? [];
    return { kind, words: kind === "unmet" ? named.map((name) => LIMIT_LABELS[name]) : named };
  });
}

// Returns a text's words in lower case and between spaces, so that only whole words can match.
function spacedWords(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/\p{Cf}/gu, "");
  return ` ${plain.replace(new RegExp(QUOTE, "gu"), "'").match(WORD)?.join(" ") ?? ""} `;
}

// Returns the required phrases that a summary lacks. One without accents is found with any.
function lacking(summary) {
  const written = spacedWords(summary);
  const bare = written.replace(/(?<=[\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu, "")
    .replace(/./g, (letter) => STROKED[letter] ?? letter);
  return limits.elements.must_include.value.split(SEPARATOR)
    .map((phrase) => phrase.trim().replace(QUOTED, "$1"))
    .filter((phrase) => phrase && ![written, bare].some((words) => words.includes(spacedWords(phrase))));
}

// Returns the summary as text nodes, with a <mark> for each of the words.
function marked(summary, words) {
  if (!words.length) return [summary];
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  escaped.sort((a, b) => b.length - a.length);
  const patterns = escaped.map((word) => {
    const neighbour = /\p{N}/u.test(word) ? "\\p{N}" : "\\p{L}";
    return `(?<!${neighbour})${word}(?!${neighbour})`;
  });
  return summary.split(new RegExp(`(${patterns.join("|")})`, "u")).map((part, number) =>
    number % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
}

async function copy(paragraph, button) {
  for (const each of summaries.querySelectorAll("button")) each.textContent = "Copy";
  try {
    await navigator.clipboard.writeText(paragraph.textContent);
    button.textContent = "Copied";
  } catch { // Browsers give the clipboard only to localhost and to HTTPS.
    getSelection().selectAllChildren(paragraph);
    button.textContent = "Press Ctrl+C";
  }
}

function show(summary, warnings, confidence, support, evidence) {
  const item = template.content.cloneNode(true);
  const [paragraph, button, facts, list] =
    [".summary", "button", ".facts", ".warnings"].map((name) => item.querySelector(name));
  const found = parseWarnings(warnings ?? "");
  paragraph.append(...marked(summary, found.flatMap(({ kind, words }) => ["unmet", "not checked"].includes(kind) ? [] : words)));
  button.addEventListener("click", () => copy(paragraph, button));
  facts.textContent = `${[...summary].length} characters` +
    (confidence === undefined ? "" : `, confidence ${confidence.toFixed(2)}`) +
    (support >= 0 ? `, ${Math.round(100 * support)}% support from the article` : "");
  item.querySelector(".evidence mark").textContent = evidence;
  if (!evidence) item.querySelector(".evidence").remove();
  for (const { kind, words } of found) {
    let textContent = `${EXPLANATIONS[kind] ?? kind}${words.length ? ": " : ""}${words.join(", ")}.`;
    const phrases = kind === "unmet" && words.includes(LIMIT_LABELS.must_include) ? lacking(summary) : [];
    if (phrases.length) textContent += ` This one lacks “${phrases.join("”, “")}”.`;
    list.append(Object.assign(document.createElement("li"), { textContent }));
  }
  summaries.append(item);
}

async function predict(signal) {
  const instance = { text: text.value };
  for (const { name, type, value } of limits.elements) {
    if (value) instance[name] = type === "text" ? value : Number(value);
  }
  const body = JSON.stringify({ signature_name: form.dataset.signature, instances: [instance] });
  const response = await fetch(form.action, { method: "POST", body, signal }).catch(() => {
    throw new Error("The server can't be reached.");
  });
  if (response.status === 413) throw new Error("This text is too long. Paste only its beginning.");
  const answer = await response.json().catch(() => ({}));
  if (answer.predictions) return answer.predictions[0];
  throw new Error(answer.error ?? `The server failed, with status ${response.status}. Try again.`);
}

form.addEventListener("input", reset);

// A browser would join the lines of a pasted list with spaces, into one phrase.
limits.addEventListener("paste", (event) => {
  const lines = event.clipboardData.getData("text").trim().split(/[\r\n]+/);
  if (event.target.type !== "text" || lines.length < 2) return;
  event.preventDefault();
  document.execCommand("insertText", false, lines.join(", "));
});

async function summarize() {
  reset();
  if (!text.value.trim()) {
    problem.textContent = "Paste an article first.";
    return;
  }
  const request = (pending = new AbortController());
  const timer = setTimeout(() => request.abort(), 1000 * TIMEOUT_SECONDS);
  progress.textContent = "Summarizing…";
  const outcome = await predict(request.signal).catch((error) => error);
  clearTimeout(timer);
  if (pending !== request) return; // The text has changed, or a newer request has begun.
  progress.textContent = "";
  if (request.signal.aborted) {
    problem.textContent = `The server gave no answer in ${TIMEOUT_SECONDS} seconds. Try again.`;
  } else if (outcome instanceof Error) {
    problem.textContent = outcome.message;
  } else {
    (outcome.summaries ?? [outcome.summary]).forEach((summary, number) => {
      const checks = ["warnings", "confidence", "support", "evidence"];
      if (summary) show(summary, ...checks.map((name) => outcome[name]?.[number]));
    });
    if (!summaries.children.length) problem.textContent = "The model wrote nothing for this text.";
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await summarize();
  if (problem.textContent) problem.scrollIntoView({ block: "nearest" });
  else if (summaries.children.length) summaries.scrollIntoView({ block: "nearest" });
});
