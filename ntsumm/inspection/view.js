// Brings each view in the document to life, once. Users' words only ever become text nodes.
(() => {
  const MODES = {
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
      rest: "The attention that was spent by the end.",
    },
    selector: { label: "Selector", rest: "Each word's predicted chance of being in the summary." },
    skimmer: { label: "Skimmer", rest: "What each sentence is expected to add. The best are read, and the rest are grey." },
  };
  const LISTED = 5;

  function make(tag, className, ...children) {
    const element = document.createElement(tag);
    element.className = className;
    element.append(...children);
    return element;
  }

  const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
  const kindOf = (word) => ["copied", "generated", "unknown", "end"].find((kind) => word.matches(`.nt-${kind}`));
  const largest = (pairs) => [...pairs].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, LISTED);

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
    const is = (kind) => kindOf(word) === kind;
    const name = is("end") ? "</s>" : word.textContent;
    const chosen = is("unknown") ? "<unk>" : name;
    let how = `${percent(trace.copied[t])} copied`;
    if (is("end")) how = "the end";
    if (is("unknown")) how = "the model cannot write this";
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

  function describeView(trace) {
    const key = [
      ["nt-copied", "copied", "mostly taken from the article"],
      ["nt-generated", "generated", "mostly drawn from the vocabulary"],
      ["nt-unknown", "unknown", "a word that the model cannot write"],
      ["nt-lit", "attended", "stronger for more weight"],
      ["nt-columns", "▇▃▆▇", "each word's probability"],
    ].filter(([, name]) => name !== "unknown" || trace.words.some((word) => kindOf(word) === name));
    const parts = [
      make("p", "", "Point at any word, or click to keep it."),
      make("p", "nt-key", ...key.flatMap(([kind, name, meaning]) =>
        [make("span", kind, name), make("small", "", meaning)])),
      make("p", "", make("small", "", "Tab, ← →: word · ↑ ↓: summary · Esc: let go")),
    ];
    if (trace.theta) {
      const strongest = largest(trace.theta.entries());
      const most = Math.abs(strongest[0][1]) || 1;
      const bars = strongest.map(([z, value]) => bar(`topic ${z}`, Math.abs(value) / most, value.toFixed(2)));
      parts.push(make("div", "nt-lists", list("Largest dimensions of θ", "", bars)));
    }
    return parts;
  }

  // Scrolls the article's pane alone, never the notebook around it.
  function reveal(pane, word) {
    const top = word.offsetTop - pane.scrollTop;
    if (top >= 0 && top + word.offsetHeight <= pane.clientHeight) return;
    const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    pane.scrollTo({ top: word.offsetTop - pane.clientHeight / 2, behavior: calm ? "instant" : "smooth" });
  }

  function start(root) {
    const all = (selector, within = root) => [...within.querySelectorAll(selector)];
    // A browser may have saved this view after an earlier start.
    for (const stale of all(".nt-modes, .nt-strip, .nt-detail")) stale.remove();
    const traces = JSON.parse(root.dataset.traces);
    const sources = all(".nt-source");
    const sentences = all(".nt-sentence");
    const pane = root.querySelector(".nt-article > .nt-text");
    const detail = make("div", "nt-detail");
    const caption = make("small", "");
    const buttons = Object.entries(MODES)
      .filter(([name]) => name === "coverage" || traces.some((trace) => trace[name]))
      .map(([name, { label }]) => Object.assign(make("button", "", label), { type: "button", value: name }));

    // A place is {trace, t} in a summary, or {trace, s} in the article. The pointer's outranks the pinned one.
    let pointed = null;
    let pinned = null;
    let active = traces[0];
    let mode = "attention";

    function articleWeights(t) {
      const rows = (mode === "plain" && active.plain) || active.attention;
      if (mode === "selector") return active.selector ?? [];
      if (mode === "skimmer") return [];
      if (t === undefined) return rows === active.attention ? active.total : sum(rows);
      return sum(mode === "coverage" ? rows.slice(0, t) : [rows[t]]);
    }

    function show() {
      const place = pointed ?? pinned;
      active = place?.trace ?? active;
      const { t, s } = place ?? {};
      const isOneStep = t !== undefined && (mode === "attention" || mode === "plain");
      const weights = articleWeights(t);
      const peak = isOneStep ? weights.reduce((best, w, i) => (w > (weights[best] ?? 0) ? i : best), -1) : s;
      light(sources, weights, isOneStep ? Math.sqrt : (weight) => 0.7 * weight);
      light(sentences, (mode === "skimmer" && active.skimmer) || [], (weight) => 0.7 * weight);
      sources.forEach((source, i) => {
        source.classList.toggle("nt-peak", i === peak);
        source.classList.toggle("nt-unread", active.total[i] === null);
      });
      if (isOneStep && peak >= 0) reveal(pane, sources[peak]);

      for (const trace of traces) {
        const earlier = trace === active && trace.earlier?.[t];
        trace.readers = trace.attention.flatMap((row, i) => row.filter(([at]) => at === s).map(([, w]) => [i, w]));
        light(trace.words, sum([earlier || trace.readers]));
        trace.card.classList.toggle("nt-active", trace === active);
        trace.words.forEach((word, i) => {
          word.classList.toggle("nt-earlier", Boolean(earlier));
          for (const mark of [word, trace.columns[i]]) mark.classList.toggle("nt-current", trace === active && i === t);
          word.classList.toggle("nt-pinned", trace === pinned?.trace && i === pinned.t);
        });
      }

      for (const button of buttons) button.setAttribute("aria-pressed", button.value === mode);
      caption.textContent = (t !== undefined && MODES[mode].word) || MODES[mode].rest;
      if (active[mode] === null) caption.textContent = "This model has no such part.";
      if (t !== undefined) detail.replaceChildren(...describeWord(active, t, sources));
      else if (s !== undefined) detail.replaceChildren(...describeSource(active, s, sources[s], active.readers));
      else detail.replaceChildren(...describeView(active));
    }

    function on(element, type, change) {
      element.addEventListener(type, (event) => {
        change(event);
        show();
      });
    }

    function move(event, n, t) {
      const { words } = traces[n];
      const forward = getComputedStyle(words[t]).direction === "rtl" ? -1 : 1;
      const targets = {
        ArrowLeft: words[t - forward],
        ArrowRight: words[t + forward],
        ArrowUp: traces[n - 1]?.words[0],
        ArrowDown: traces[n + 1]?.words[0],
        Home: words[0],
        End: words.at(-1),
      };
      if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      targets[event.key]?.focus();
    }

    function pin(place) {
      pinned = place;
      pointed = null;
    }

    all(".nt-summary").forEach((card, n) => {
      const trace = Object.assign(traces[n], { card, words: all(".nt-word", card) });
      trace.columns = trace.words.map((word, t) => column(kindOf(word), trace.probability[t]));
      card.append(make("div", "nt-strip", ...trace.columns));
      trace.words.forEach((word, t) => {
        word.removeAttribute("title");
        for (const mark of [word, trace.columns[t]]) on(mark, "mouseover", () => (pointed = { trace, t }));
        on(word, "focus", () => pin({ trace, t }));
        word.addEventListener("keydown", (event) => move(event, n, t));
      });
      on(card, "mouseleave", () => (pointed = null));
      on(card, "click", ({ target }) => {
        const t = Math.max(trace.words.indexOf(target), trace.columns.indexOf(target));
        trace.words[t]?.focus();
        pin(t < 0 ? null : { trace, t });
        active = trace;
      });
    });
    sources.forEach((source, s) => {
      // While a word is kept, the pointer may cross the article without changing it.
      on(source, "mouseover", () => (pointed = pinned ? null : { trace: active, s }));
    });
    on(pane, "mouseleave", () => (pointed = null));
    on(pane, "click", ({ target }) => {
      const s = sources.indexOf(target);
      pin(s < 0 || s === pinned?.s ? null : { trace: active, s });
    });
    for (const button of buttons) on(button, "click", () => (mode = button.value));
    root.addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      pin(null);
      show();
    });

    pane.tabIndex = 0;
    pane.before(make("div", "nt-modes", ...buttons, caption));
    detail.setAttribute("aria-live", "polite");
    root.firstElementChild.append(detail);
    show();
  }

  for (const root of document.querySelectorAll(".ntsumm[data-traces]")) {
    if (!root.ntsummStarted) start(root);
    root.ntsummStarted = true;
  }
})();
