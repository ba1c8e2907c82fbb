const [form, button, text, summary, problem] =
  ["form", "button", "#text", "#summary", "#problem"].map((name) => document.querySelector(name));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  summary.textContent = problem.textContent = "";
  try {
    const body = JSON.stringify({ instances: [text.value] });
    const answer = await (await fetch(form.action, { method: "POST", body })).json();
    summary.textContent = answer.predictions?.[0].summary ?? "";
    problem.textContent = answer.error ?? (summary.textContent ? "" : "The summary is empty.");
  } catch (error) {
    problem.textContent = `The server gave no answer: ${error.message}`;
  }
  button.disabled = false;
});
