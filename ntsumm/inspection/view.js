// Brings each view in the document to life, once. It follows panels.js, in one scope.
const MODES = {
  read: { label: "Read", rest: "Point at a line of the summary to see where it comes from." },
  attention: {
    label: "Attention",
    word: "Where the model looked as it wrote this word.",
    rest: "All the attention that each word got.",
  },
  plain: {
    label: "Before temporal",
    word: "Where it would have looked without temporal normalization.",
    rest: "All the attention, without temporal normalization.",
  },
  coverage: {
    label: "Coverage",
    word: "The attention that was spent before this word.",
    rest: "Attention that came back to a word it had been spent on.",
  },
  selector: { label: "Selector", rest: "Each word's predicted chance of being in the summary." },
  skimmer: { label: "Skimmer", rest: "What each sentence is expected to add. The best are read, and the rest are grey." },
};

// Rows of [position, weight] pairs, added up by position.
function sum(rows) {
  const weights = [];
  for (const row of rows) for (const [i, weight] of row) weights[i] = (weights[i] ?? 0) + weight;
  return weights;
}

// The root keeps small weights visible, on a scale that is the same for every word.
function light(elements, weights, scale = Math.sqrt) {
  elements.forEach((element, i) => {
    if (weights[i]) element.style.setProperty("--weight", scale(Math.min(1, weights[i])).toFixed(3));
    else element.style.removeProperty("--weight");
  });
}

// Scrolls the article's pane alone, never the notebook around it. At once, since a smooth scroll would still
// be running when the next word is judged to be in sight.
function reveal(pane, element) {
  const [within, { top, bottom }] = [pane, element].map((each) => each.getBoundingClientRect());
  if (top >= within.top && bottom <= within.bottom) return;
  pane.scrollBy({ top: top - within.top - Math.max(0, within.height - (bottom - top)) / 2, behavior: "instant" });
}

// A button that stands at the foot of a pane for as long as there is more below.
function cueMore(pane) {
  const button = Object.assign(make("button", "nt-more", "More ↓"), { type: "button", tabIndex: -1 });
  const update = () => (button.hidden = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 16);
  button.addEventListener("click", () => pane.scrollBy({ top: 0.8 * pane.clientHeight }));
  pane.addEventListener("scroll", update);
  const observer = new ResizeObserver(update);
  for (const element of [pane, ...pane.children]) observer.observe(element);
  pane.after(button);
}

function start(root) {
  const all = (selector, within = root) => [...within.querySelectorAll(selector)];
  // A browser may have saved this view after an earlier start.
  for (const stale of all(".nt-modes, .nt-strip, .nt-detail, .nt-key, .nt-more")) stale.remove();
  const traces = JSON.parse(root.dataset.traces);
  const [sources, sentences, origins] = [".nt-source", ".nt-sentence", ".nt-origin"].map((kind) => all(kind));
  const linesOf = new Map(origins.map((origin) => [origin, origin.dataset.lines.split(" ").map((id) => id.split(".").map(Number))]));
  const pane = root.querySelector(".nt-article > .nt-text");
  const note = root.querySelector(".nt-article small");
  const detail = make("div", "nt-detail nt-expert");
  const caption = make("small", "");
  const buttons = Object.entries(MODES)
    .filter(([name]) => ["read", "coverage"].includes(name) || traces.some((trace) => trace[name]))
    .map(([name, { label }]) => Object.assign(make("button", "", label), { type: "button", value: name }));

  // A place is {trace, t} or {trace, line} in a summary, or {trace, s} in the article. The one that the pointer
  // or the focus is on outranks the kept one. Only a click or a key chooses another trace for good.
  let pointed = null;
  let kept = null;
  let chosen = traces[0];
  let mode = "read";
  const isSame = (a, b) => a && b && ["trace", "t", "line", "s"].every((name) => a[name] === b[name]);
  const stops = (trace) => (mode === "read" ? trace.lines : trace.words);

  function articleWeights(trace, t) {
    const rows = (mode === "plain" && trace.plain) || trace.attention;
    if (mode === "selector") return trace.selector ?? [];
    if (mode === "skimmer" || mode === "read") return [];
    if (t !== undefined) return sum(mode === "coverage" ? rows.slice(0, t) : [rows[t]]);
    if (mode === "coverage") return trace.repeated;
    return rows === trace.attention ? trace.total : sum(rows);
  }

  function showArticle(trace, { t, s, line, isFromArticle }) {
    const isOneStep = t !== undefined && (mode === "attention" || mode === "plain");
    const weights = articleWeights(trace, t);
    const ring = isOneStep ? trace.ring[t] : s;
    light(sources, weights, isOneStep ? Math.sqrt : (weight) => 0.7 * weight);
    light(sentences, (mode === "skimmer" && trace.skimmer) || [], (weight) => 0.7 * weight);
    sources.forEach((source, i) => {
      source.classList.toggle("nt-peak", i === ring);
      source.classList.toggle("nt-unread", trace.total[i] === null);
    });
    const strengths = origins.map((origin) => {
      const own = linesOf.get(origin).filter(([n]) => mode === "read" && traces[n] === trace);
      if (line === undefined) return own.length && 0.4;
      return own.some(([, i]) => i === line) ? 1 : 0;
    });
    light(origins, strengths, (weight) => weight);
    note.textContent = [traces.length > 1 && trace.name, mode !== "read" && trace.read].filter(Boolean).join(" · ");

    const lit = origins.filter((_, i) => strengths[i] === 1).sort((a, b) => b.textContent.length - a.textContent.length);
    const target = isOneStep ? sources[ring ?? largest(weights.entries().filter(([, w]) => w))[0]?.[0]] : lit[0];
    if (target && !isFromArticle) reveal(pane, target);
  }

  function showSummary(trace, isShown, { t, s, line }) {
    const earlier = isShown && trace.earlier?.[t];
    trace.readers = trace.attention.flatMap((row, i) => row.filter(([at]) => at === s).map(([, w]) => [i, w]));
    light(trace.words, sum([earlier || trace.readers]));
    trace.card.classList.toggle("nt-active", isShown);
    trace.words.forEach((word, i) => {
      word.classList.toggle("nt-earlier", Boolean(earlier));
      for (const mark of [word, trace.columns[i]]) mark.classList.toggle("nt-current", isShown && i === t);
      word.classList.toggle("nt-pinned", trace === kept?.trace && i === kept.t);
    });
    trace.lines.forEach((element, i) => {
      element.classList.toggle("nt-current", isShown && i === line);
      element.classList.toggle("nt-pinned", trace === kept?.trace && i === kept.line);
    });
  }

  function show() {
    const place = pointed ?? kept ?? {};
    const { trace = chosen, t, s } = place;
    showArticle(trace, place);
    for (const each of traces) showSummary(each, each === trace, place);
    caption.textContent = (t !== undefined && MODES[mode].word) || MODES[mode].rest;
    if (mode !== "read" && trace[mode] === null) caption.textContent = "This model has no such part.";
    if (t !== undefined) detail.replaceChildren(...describeWord(trace, t, sources));
    else if (s !== undefined) detail.replaceChildren(...describeSource(trace, s, sources[s], trace.readers));
    else detail.replaceChildren(...describeModel(trace));
  }

  // Each summary is one stop of Tab, and the arrows move within it.
  function setStop(trace, stop) {
    for (const element of mode === "read" ? trace.words : trace.lines) element.removeAttribute("tabindex");
    for (const element of stops(trace)) element.tabIndex = element === stop ? 0 : -1;
  }

  function setMode(name) {
    const changesView = (name === "read") !== root.classList.contains("nt-reading");
    mode = name;
    root.classList.toggle("nt-reading", mode === "read");
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === mode);
    if (!changesView) return;
    kept = pointed = null;
    for (const trace of traces) setStop(trace, stops(trace)[0]);
  }

  function on(element, type, change) {
    element.addEventListener(type, (event) => {
      change(event);
      show();
    });
  }

  function placeInSummary(trace, target) {
    const line = trace.lines.indexOf(target.closest(".nt-line"));
    const t = Math.max(trace.words.indexOf(target), trace.columns.indexOf(target));
    if (mode === "read") return line < 0 ? null : { trace, line };
    return t < 0 ? null : { trace, t };
  }

  function placeInArticle(target) {
    const s = sources.indexOf(target);
    if (mode !== "read") return s < 0 ? null : { trace: chosen, s };
    const line = linesOf.get(target.closest(".nt-origin"))?.find(([n]) => traces[n] === chosen)?.[1];
    return line === undefined ? null : { trace: chosen, line, isFromArticle: true };
  }

  function keep(place) {
    kept = isSame(place, kept) ? null : place;
    pointed = null;
  }

  function press(event, n) {
    const own = stops(traces[n]);
    const at = own.indexOf(event.target);
    const forward = getComputedStyle(event.target).direction === "rtl" ? -1 : 1;
    const [above, below] = [traces[n - 1], traces[n + 1]].map((trace) => trace && stops(trace));
    const targets = {
      ArrowLeft: own[at - forward],
      ArrowRight: own[at + forward],
      ArrowUp: mode === "read" ? (own[at - 1] ?? above?.at(-1)) : above?.[0],
      ArrowDown: (mode === "read" && own[at + 1]) || below?.[0],
      Home: own[0],
      End: own.at(-1),
    };
    const keeps = event.key === "Enter" || event.key === " ";
    if (!(keeps || event.key in targets) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    targets[event.key]?.focus();
    if (keeps) event.target.click();
  }

  // A finger does not hover: what it touched last would stay pointed at.
  const pointAt = (find) => (event) => (pointed = event.pointerType === "touch" ? null : find(event.target));

  all(".nt-summary").forEach((card, n) => {
    const name = card.querySelector("strong").textContent;
    const trace = Object.assign(traces[n], { name, card, words: all(".nt-word", card), lines: all(".nt-line", card) });
    trace.columns = trace.words.map((word, t) => column(kindOf(word), trace.probability[t]));
    card.append(make("div", "nt-strip nt-expert", ...trace.columns));
    for (const word of trace.words) word.removeAttribute("title");
    // Between two words, the last one stays.
    on(card, "pointerover", pointAt((target) => placeInSummary(trace, target) ?? pointed));
    on(card, "focusin", ({ target }) => {
      pointed = placeInSummary(trace, target);
      setStop(trace, target);
    });
    for (const type of ["pointerleave", "focusout"]) on(card, type, () => (pointed = null));
    on(card, "click", ({ target }) => {
      keep(placeInSummary(trace, target));
      chosen = trace;
    });
    card.addEventListener("keydown", (event) => press(event, n));
  });
  // While something is kept, the pointer may cross the article without changing it.
  on(pane, "pointerover", pointAt((target) => (kept ? null : (placeInArticle(target) ?? (mode === "read" ? null : pointed)))));
  on(pane, "pointerleave", () => (pointed = null));
  on(pane, "click", ({ target }) => keep(placeInArticle(target)));
  for (const button of buttons) on(button, "click", () => setMode(button.value));
  on(root, "keydown", (event) => event.key === "Escape" && keep(null));

  pane.tabIndex = 0;
  detail.setAttribute("aria-live", "polite");
  root.classList.remove("nt-reading");
  root.firstElementChild.prepend(make("div", "nt-modes", ...buttons, caption));
  root.firstElementChild.append(detail);
  root.append(key(root));
  cueMore(root.querySelector(".nt-summaries"));
  setMode("read");
  show();
}

for (const root of document.querySelectorAll(".ntsumm[data-traces]")) {
  if (!root.ntsummStarted) start(root);
  root.ntsummStarted = true;
}
