// {{ signature }}

// Browsers offer the clipboard only to secure pages, and may refuse it even there.
async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    return "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    return "Selected";
  }
}

for (const button of document.querySelectorAll(".code button")) {
  button.addEventListener("click", async () => {
    button.textContent = await copy(button.previousElementSibling);
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
