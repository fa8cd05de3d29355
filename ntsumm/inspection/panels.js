// The elements that describe a word, a model or the page's marks. Users' words only ever become text nodes.
const LISTED = 5;
// A class, the word that shows it, and what it means. The key has those that the page holds.
const MARKS = [
  ["absent", "absent", "not in the article"],
  ["elsewhere", "elsewhere", "in the article, but not in the part that was read"],
  ["unlikely", "unlikely", "under 1% to the model"],
  ["copied", "copied", "mostly taken from the article"],
  ["generated", "generated", "mostly drawn from the vocabulary"],
  ["unknown", "unknown", "a word that the model cannot write"],
  ["end", "∎", "the model's end of the summary"],
];
const TERMS = [
  ["lit", "attended", "stronger for more weight"],
  ["peak", "ringed", "where the word was copied from"],
  ["columns", "▇▃▆▇", "each word's probability"],
  ["term", "log P", "the log of the whole summary's probability"],
  ["term", "gate", "how much the model meant to copy, whatever the word"],
];

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const kindOf = (word) => ["copied", "generated", "unknown", "end"].find((kind) => word.matches(`.nt-${kind}`));
const largest = (pairs) => [...pairs].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, LISTED);

function bar(label, share, figure = percent(share)) {
  const row = make("div", "nt-bar", make("bdi", "", label), make("span", "", figure));
  row.style.setProperty("--share", `${100 * share}%`);
  return row;
}

function column(kind, probability) {
  const element = make("span", "");
  element.dataset.kind = kind;
  element.style.setProperty("--share", `${100 * probability}%`);
  return element;
}

const list = (title, className, bars) => make("div", className, make("small", "", title), ...bars);
const wordBars = (pairs, words) => largest(pairs).map(([i, weight]) => bar(words[i].textContent, weight));
const heading = (title, note) => make("p", "nt-heading", title, make("small", "", note));

function describeWord(trace, t, sources) {
  const word = trace.words[t];
  const is = (kind) => word.matches(`.nt-${kind}`);
  const name = is("end") ? "</s>" : word.textContent;
  const chosen = is("unknown") ? "<unk>" : name;
  let how = `${percent(trace.copied[t])} copied`;
  if (is("end")) how = "the end";
  if (is("unknown")) how = "the model cannot write this";
  if (is("absent")) how = `not in the article · ${how}`;
  if (is("elsewhere")) how = `not in the part that was read · ${how}`;
  const choices = [[chosen, trace.probability[t], true], ...trace.runnersUp[t]].sort((a, b) => b[1] - a[1]);
  const bars = choices.map(([label, probability, isChosen]) => {
    const row = bar(label, probability);
    row.classList.toggle("nt-chosen", Boolean(isChosen));
    return row;
  });
  const lists = [
    list("Probability", "", bars),
    list("Attention", "nt-attended", wordBars(trace.attention[t], sources)),
  ];
  if (trace.earlier?.[t].length) {
    lists.push(list("Self-attention", "nt-looked-back", wordBars(trace.earlier[t], trace.words)));
  }
  return [
    heading(make("strong", "", name), `${how} · gate: copy ${percent(1 - trace.gate[t])}`),
    make("div", "nt-lists", ...lists),
  ];
}

function describeSource(trace, s, source, readers) {
  const title = make("strong", "", source.textContent);
  if (trace.total[s] === null) return [heading(title, "this model did not read this")];
  const selector = trace.selector ? ` · selector ${percent(trace.selector[s])}` : "";
  return [
    heading(title, `attention in all ${trace.total[s].toFixed(2)}${selector}`),
    make("div", "nt-lists", list("Attended to by", "nt-attended", wordBars(readers, trace.words))),
  ];
}

function describeModel(trace) {
  const parts = [
    make("p", "", "Point at any word, or click to keep it."),
    make("p", "", make("small", "", "← →: word · ↑ ↓: summary · Enter: keep · Esc: let go")),
  ];
  if (trace.theta) {
    const strongest = largest(trace.theta.entries());
    const most = Math.abs(strongest[0][1]) || 1;
    const bars = strongest.map(([z, value]) => bar(`topic ${z}`, Math.abs(value) / most, value.toFixed(2)));
    parts.push(make("div", "nt-lists", list("Largest dimensions of θ", "", bars)));
  }
  return parts;
}

function key(root) {
  const present = MARKS.filter(([kind]) => root.querySelector(`.nt-word.nt-${kind}`));
  const entries = [...present, ...TERMS].map(([kind, name, meaning]) =>
    make("span", kind === "absent" ? "" : "nt-expert", make("span", `nt-${kind}`, name), " ", make("small", "", meaning)));
  return make("p", "nt-key", ...entries);
}
