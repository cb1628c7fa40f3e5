// Runs inside a report, and tells the page around it what it found.
const faults = [];
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is wider than the window");
if (performance.getEntriesByType("resource").length) faults.push("it loads other files");

for (const svg of document.querySelectorAll("figure svg")) {
  const name = svg.closest("figure").id;
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent);
  const boxes = texts.map(text => text.getBoundingClientRect());
  if (!texts.some(text => /^[\d.]+[kM]?$/.test(text.textContent))) faults.push(`${name} has no ticks`);
  texts.forEach((text, place) => {
    const a = boxes[place];
    const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
    if (size < 11) faults.push(`${name} has text of ${size} px`);
    if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1 || a.bottom > frame.bottom + 1) {
      faults.push(`${name} cuts off ${text.textContent}`);
    }
    boxes.slice(0, place).forEach((b, other) => {
      const overlap = a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
      if (overlap) faults.push(`${name} has ${text.textContent} over ${texts[other].textContent}`);
    });
  });
}

const isPhone = innerWidth < 500;
for (const box of document.querySelectorAll(".scroll")) {
  if (isPhone && box.scrollWidth > box.clientWidth + 1) faults.push(`${box.querySelector("th").textContent}: a table scrolls sideways`);
}

const links = [...document.links].map(link => link.getAttribute("href"));
for (const link of links.filter(link => link.startsWith("#"))) {
  if (!document.getElementById(link.slice(1))) faults.push(`${link} leads nowhere`);
}

// Each step gives the timeouts that are then visible, from the top.
const table = {};
const scenarios = document.querySelector("#scenarios");
const button = [...(scenarios?.querySelectorAll("th button") ?? [])].find(button => button.textContent === "timeout_ms");
if (button) {
  const cells = () => [...scenarios.querySelectorAll("[data-column=timeout_ms]")].filter(cell => cell.checkVisibility());
  const visible = () => cells().map(cell => cell.textContent).join(" ");
  for (const step of ["rising", "falling"]) {
    button.click();
    table[step] = visible();
  }
  const input = scenarios.querySelector("input");
  for (const [step, words] of Object.entries({ byWord: "LOTTERY", byValue: "mean_ms=10", byBoth: "lottery mean_ms=10" })) {
    input.value = words;
    input.dispatchEvent(new Event("input"));
    table[step] = visible();
  }
  if (!isPhone && getComputedStyle(button.closest("thead")).position !== "sticky") faults.push("the header scrolls away");
}

parent.postMessage({ faults, table, files: links.filter(link => !/^(#|https:)/.test(link)) }, "*");
