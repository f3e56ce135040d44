const findings = [...document.querySelectorAll("article")];

document.querySelector("#filter")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const finding of findings) {
    const text = finding.dataset.words;
    finding.hidden = !words.every((word) => text.includes(word));
  }
  for (const cause of document.querySelectorAll("section")) {
    cause.hidden = !cause.querySelector("article:not([hidden])");
  }
});

for (const finding of findings) {
  const button = finding.querySelector("button");
  const source = finding.querySelector("pre");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on a page served over plain HTTP.
      finding.querySelector(".source").open = true;
      getSelection().selectAllChildren(source);
      button.textContent = "Selected: press Ctrl-C";
    }
  });
}
