// The tabs and their sliders. controls.py says what each does to the pose.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings become text, never markup
  return made;
}

export class Panel {
  #sliders = [];

  constructor(tabs, look, changed) {
    this.changed = changed;
    const pages = tabs.map((tab) => this.#page(tab));
    const buttons = tabs.map(({ label }) => element("button", { type: "button" }, label));
    const open = (chosen) => {
      pages.forEach((page, index) => (page.hidden = index !== chosen));
      buttons.forEach((button, index) => (button.ariaPressed = index === chosen));
      look(tabs[chosen].view);
      changed();
    };
    buttons.forEach((button, index) => button.addEventListener("click", () => open(index)));
    document.getElementById("tabs").append(...buttons);
    document.getElementById("pages").prepend(...pages);
    open(0);
  }

  apply(pose) {
    for (const { input, high, low, adds } of this.#sliders) {
      const value = input.valueAsNumber;
      if (!value) continue;
      const [goals, share] = value < 0 && low.length ? [low, -value] : [high, value];
      for (const [index, goal] of goals) pose[index] += share * (adds ? goal : goal - pose[index]);
    }
  }

  reset() {
    for (const { input, show } of this.#sliders) {
      input.value = input.defaultValue;
      show();
    }
  }

  #page({ groups }) {
    const sections = groups.map(({ label, sliders, folded }) => {
      const rows = sliders.map((slider) => this.#slider(slider));
      return element("details", { open: !folded }, element("summary", {}, label), ...rows);
    });
    return element("section", {}, ...sections);
  }

  #slider({ label, high, low, adds, value, range: [min, max] }) {
    const input = element("input", { type: "range", min, max, step: "any", defaultValue: value, ariaLabel: label });
    const output = element("output", {});
    const show = () => {
      const ends = [0, input.valueAsNumber].map((end) => (100 * (end - min)) / (max - min));
      input.style.setProperty("--from", `${Math.min(...ends)}%`);
      input.style.setProperty("--to", `${Math.max(...ends)}%`);
      output.textContent = input.valueAsNumber ? input.valueAsNumber.toFixed(2) : "";
    };
    const update = () => {
      show();
      this.changed();
    };
    input.addEventListener("input", update);
    input.addEventListener("dblclick", () => {
      input.value = 0;
      update();
    });
    show();
    this.#sliders.push({ input, high, low, adds, show });
    return element("div", { className: "slider" }, element("span", { title: label }, label), input, output);
  }
}
