const [form, text, limits, progress, problem, outdated, read, summaries, template] =
  ["form", "#text", "#limits", "#progress", "#problem", "#outdated", "#read", "#summaries", "template"]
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
  "not checked": "In this language, these could not be checked",
  unfinished: "A limit of length broke this off",
  cut: "The article is long, and only its beginning was read",
  unreadable: "The model can't read many of this article's characters. If that is most of them, " +
    "this is only the article's first sentence, copied",
  unfamiliar: "This text is unlike those that the model learned from",
};
const CHECK_LABELS = { name: "names", negation: "meaning", reversal: "meaning", support: "meaning" };
const LIMIT_LABELS = {
  max_chars: "Most characters",
  must_include: "Must include",
  never: "Never",
  faithful: "Names and numbers",
};
// These read a list of phrases as tfsum/checking/phrases.py does. They serve only to name the
// phrases that a summary has or lacks: the export gets the list as it was typed.
const QUOTE = "[\"“”„«»'‘’‚‹›`「」『』]";
const SEPARATOR = new RegExp(
  `[;|\\t，、；｜､،؛]|(?<!\\p{N}),|,(?!\\p{N}{2,3}\\b)|(?<=${QUOTE}) *(?=${QUOTE})`, "u");
const QUOTED = new RegExp(`^(?:\\[?${QUOTE} *)*([^"“”„«»]*?)(?: *${QUOTE}\\]?)*$`, "u");
const WORD = /(?:[^\P{L}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]|\p{M}|\p{N}(?:[.,]\p{N})?)+|\S/gu;
const STROKED = { ø: "o", ł: "l", đ: "d", ı: "i" };

limits.hidden = form.dataset.signature !== "with_checks"; // An older export takes none.
limits.elements.diversity.parentElement.hidden = form.dataset.summaries === "1";
text.value ||= sessionStorage.getItem("text") ?? "";

let pending = null; // The controller of the request whose answer is still wanted.

function cancel() {
  pending?.abort();
  pending = null;
  progress.textContent = problem.textContent = "";
}

function reset() {
  cancel();
  summaries.replaceChildren();
  outdated.hidden = true;
  read.textContent = "";
}

// Turns "name: Leeds, Tay; cut" into kinds with their words.
function parseWarnings(warnings) {
  return warnings.split("; ").filter(Boolean).map((warning) => {
    const [kind, words] = warning.split(": ");
    const named = words?.split(", ") ?? [];
    const labels = { unmet: LIMIT_LABELS, "not checked": CHECK_LABELS }[kind];
    return { kind, words: labels ? [...new Set(named.map((name) => labels[name] ?? name))] : named };
  });
}

// Returns a text's words in lower case and between spaces, so that only whole words can match.
function spacedWords(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/\p{Cf}/gu, "");
  return ` ${plain.replace(new RegExp(QUOTE, "gu"), "'").match(WORD)?.join(" ") ?? ""} `;
}

// Takes "U.S." to "US" and "cover-up" to "coverup", since a ban holds in any spelling.
function closedUp(text) {
  return text.replace(/(?<=\b\p{L})\.|(?<=\p{L})(?:['’](?=s\b|\p{Lu})|[-‐‑–](?=\p{L}))/gu, "");
}

// Returns the phrases of a limit that a summary has, or else those that it lacks. One without accents
// is found with any.
function phrasesOf(field, summary, areHad) {
  const written = spacedWords(summary);
  const bare = written.replace(/(?<=[\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu, "")
    .replace(/./g, (letter) => STROKED[letter] ?? letter);
  const has = (phrase) => [written, bare].some((words) => words.includes(spacedWords(phrase))) ||
    (areHad && spacedWords(closedUp(summary)).includes(spacedWords(closedUp(phrase))));
  return field.value.split(SEPARATOR)
    .map((phrase) => phrase.trim().replace(QUOTED, "$1"))
    .filter((phrase) => phrase && areHad === has(phrase));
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

// Quotes the evidence, above the article with that sentence marked. The server has cleaned the
// sentence, so only its words are looked for.
function showEvidence(details, evidence) {
  details.querySelector("mark").textContent = evidence;
  const words = evidence.match(/[\p{L}\p{N}]+/gu) ?? [];
  const [article, found] = [text.value, text.value.match(new RegExp(words.join("[^\\p{L}\\p{N}]+"), "u"))];
  const paragraph = details.querySelector(".article");
  if (!found) return paragraph.append(article);
  const mark = Object.assign(document.createElement("mark"), { textContent: found[0] });
  paragraph.append(article.slice(0, found.index), mark, article.slice(found.index + found[0].length));
  details.addEventListener("toggle", () => details.open && mark.scrollIntoView({ block: "nearest" }));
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
    (support >= 0 ? `, ${Math.floor(100 * support + 1e-4)}% support` : "");
  item.querySelector(".meaning").textContent = support >= 0
    ? "The meaning was checked against one passage, and not against the whole article."
    : "The meaning was not checked. Read this against the article.";
  if (evidence) showEvidence(item.querySelector(".evidence"), evidence);
  else item.querySelector(".evidence").remove();
  for (const { kind, words } of found) {
    let textContent = `${EXPLANATIONS[kind] ?? kind}${words.length ? ": " : ""}${words.join(", ")}.`;
    for (const [name, verb] of [["must_include", "lacks"], ["never", "has"]]) {
      if (kind !== "unmet" || !words.includes(LIMIT_LABELS[name])) continue;
      const phrases = phrasesOf(limits.elements[name], summary, verb === "has");
      if (phrases.length) textContent += ` This one ${verb} “${phrases.join("”, “")}”.`;
    }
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

text.addEventListener("input", () => {
  reset();
  sessionStorage.setItem("text", text.value);
});

limits.addEventListener("input", () => {
  cancel();
  outdated.hidden = !summaries.children.length;
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});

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
    if (outcome.share_read < 1) {
      const share = Math.max(Math.floor(100 * outcome.share_read), 1);
      read.textContent = `The model read about ${share}% of this article. It can't know what the rest says.`;
    }
    if (!summaries.children.length) problem.textContent = "The model wrote nothing for this text.";
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await summarize();
  if (problem.textContent) problem.scrollIntoView({ block: "nearest" });
  else if (summaries.children.length) summaries.scrollIntoView({ block: "nearest" });
});
