// Fills in what rows.js holds, and draws the section "Explore". Users' text enters the page only as
// text nodes and attributes, or within the parts of rows.js, which were escaped as the page was.
"use strict";
(() => {
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const $ = id => document.getElementById(id);
  const PAGE = 25, GREY = "#a9b2bc";
  const PALETTE = ["#1f66ad", "#e07b1a", "#2a8c5a", "#c2335d", "#7a4bb0", "#8a5a2b", "#e377c2",
                   "#17a8be", "#a3a018", "#1c2733", "#8fb8e8", "#f2b98a"];

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }
  const named = text => make("bdi", {}, text);
  const heading = (name, label) => make("th", {scope: "row"}, named(name),
    label ? make("small", {className: "label"}, named(label)) : "");
  const fixed = (value, places = 2) => value.toFixed(places).replace(/^-(0\.?0*)$/, "$1").replace("-", "−");
  const placesFor = span => Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(span || 1))));
  const options = (select, names, chosen = 0) => {
    select.append(...names.map(name => new Option(name)));
    select.selectedIndex = chosen;
  };

  function unpack({middle, step, codes}) {
    const bytes = atob(codes), values = new Float64Array(bytes.length / 2);
    for (let i = 0; i < values.length; i++) {
      const code = (bytes.charCodeAt(2 * i) | bytes.charCodeAt(2 * i + 1) << 8) << 16 >> 16;
      values[i] = code === -32768 ? NaN : middle + step * code;
    }
    return values;
  }

  function range(values) {
    let low = Infinity, high = -Infinity;
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
    return low <= high ? [low, high] : [0, 0];
  }

  // Each of the next two gives an element, and a function that shows one step in it.
  function movingFeatures(slider) {
    const table = make("table", {className: "bars"}), reach = unpack(slider.reach);
    const lines = slider.curves.map(unpack).map((curve, j) => {
      const [low, high] = range(curve), fill = make("i"), value = make("td", {className: "value"});
      const bar = make("span", {className: "bar", ariaHidden: "true"}, fill);
      table.append(make("tr", {}, heading(slider.features[j], slider.labels[j]), make("td", {}, bar), value));
      const middle = curve[curve.length >> 1], farthest = Math.max(high - middle, middle - low) || 1;
      return step => {
        const moved = 50 * reach[j] * (curve[step] - middle) / farthest;
        fill.className = moved < 0 ? "down" : "up";
        Object.assign(fill.style, {marginLeft: `${50 + Math.min(moved, 0)}%`, width: `${Math.abs(moved)}%`});
        value.textContent = fixed(curve[step], placesFor(high - low));
      };
    });
    return [table, step => lines.forEach(line => line(step))];
  }

  function movingImages(slider, steps) {
    const [height, width] = slider.tiles, strip = $(`strip-${slider.position}`);
    const shape = strip.getAttribute("height") / strip.getAttribute("width");
    const examples = Math.round((shape * (steps * (width + 1) - 1) + 1) / (height + 1));
    const canvas = make("canvas", {className: "tiles", width: examples * (width + 1) - 1, height,
                                   role: "img", ariaLabel: `Example images at this score on ${slider.name}`});
    return [canvas, function show(step) {
      strip.onload = () => show(step);
      if (!strip.complete) return;
      for (let i = 0; i < examples; i++) {
        canvas.getContext("2d").drawImage(strip, step * (width + 1), i * (height + 1), width, height,
                                          i * (width + 1), 0, width, height);
      }
    }];
  }

  function sliderCard(slider) {
    const grid = unpack(slider.grid), score = make("span", {className: "share"});
    const [body, show] = (slider.tiles ? movingImages : movingFeatures)(slider, grid.length);
    const input = make("input", {type: "range", autocomplete: "off", min: 0, max: grid.length - 1, value: grid.length >> 1,
                                 ariaLabel: `Score on ${slider.name}`});
    input.oninput = () => {
      input.ariaValueText = score.textContent = `score ${fixed(grid[input.value])}`;
      show(input.valueAsNumber);
    };
    input.oninput();
    return make("div", {className: "card"}, make("h4", {}, named(slider.name), score), input, body);
  }

  // Of a table's sliders, one shows at a time.
  function chooseSlider(select) {
    options(select, data.sliders.map(slider => slider.name));
    select.oninput = () => [...$("sliders").children].forEach((card, k) => card.hidden = k !== select.selectedIndex);
    select.oninput();
  }

  function loadingsTable({features, labels, values, low, high}) {
    [values, low, high] = [values, low, high].map(packed => packed?.map(unpack));
    const largest = new Float64Array(features.length), group = new Int16Array(features.length);
    values.forEach((column, k) => column.forEach((value, j) => {
      if (Math.abs(value) > largest[j]) [largest[j], group[j]] = [Math.abs(value), k];
    }));
    const peak = range(largest)[1] || 1, places = Math.max(2, placesFor(peak) - 1);
    const words = features.map((name, j) => `${name} ${labels[j] ?? ""}`.toLowerCase());
    const collator = new Intl.Collator(undefined, {numeric: true});
    let order = features.map((_, j) => j).sort((a, b) => group[a] - group[b] || largest[b] - largest[a]);
    let page = 0;

    const headers = ["Feature", ...data.factors.slice(0, values.length)].map((name, column) => {
      const header = make("th", {scope: "col"}, make("button", {type: "button"}, named(name)));
      header.firstChild.onclick = () => {
        const rising = header.ariaSort ? header.ariaSort === "descending" : column === 0;
        const compare = column ? (a, b) => values[column - 1][a] - values[column - 1][b]
                               : (a, b) => collator.compare(features[a], features[b]);
        order.sort((a, b) => rising ? compare(a, b) : compare(b, a));
        headers.forEach(other => other.removeAttribute("aria-sort"));
        header.ariaSort = rising ? "ascending" : "descending";
        draw(0);
      };
      return header;
    });
    if (values.length < data.factors.length) {
      $("loadings-table").caption.append(` These are the ${values.length} largest of the ${data.factors.length} factors.`);
    }
    $("loadings-table").tHead.append(make("tr", {}, ...headers));

    function cell(k, j, least) {
      const value = values[k][j], td = make("td");
      if (!(Math.abs(value) >= least)) return td;
      td.append(fixed(value, places));
      td.style.background = `rgba(${value < 0 ? "196,90,16" : "31,102,173"},${0.5 * Math.abs(value) / peak})`;
      if ($("loadings-intervals")?.checked) {
        td.append(make("small", {}, `${fixed(low[k][j], places)} to ${fixed(high[k][j], places)}`));
      }
      return td;
    }

    function draw(wanted) {
      const query = $("loadings-search").value.trim().toLowerCase();
      const least = $("loadings-threshold").valueAsNumber || 0;
      const found = order.filter(j => largest[j] >= least && words[j].includes(query));
      page = Math.max(0, Math.min(wanted, Math.ceil(found.length / PAGE) - 1));
      const shown = found.slice(page * PAGE, (page + 1) * PAGE);
      $("loadings-table").tBodies[0].replaceChildren(...shown.map(j =>
        make("tr", {}, heading(features[j], labels[j]), ...values.map((_, k) => cell(k, j, least)))));
      const [first, last, all] = [page * PAGE + 1, page * PAGE + shown.length, found.length];
      $("loadings-count").textContent = all ? `${first} to ${last} of ${all.toLocaleString("en")}` : "No feature matches.";
    }

    $("loadings-controls").oninput = () => draw(0);
    $("loadings-previous").onclick = () => draw(page - 1);
    $("loadings-next").onclick = () => draw(page + 1);
    draw(0);
  }

  // Each row's colour and its value in words, and the entries of the key.
  function colouring(annotation) {
    if (!annotation) return {colour: () => PALETTE[0], words: () => "", key: [], rare: []};
    const values = unpack(annotation.values), {levels, name, whole} = annotation;
    let shade, say, key, rare = [];
    if (levels) {
      const counts = levels.map(() => 0);
      values.forEach(value => isNaN(value) || counts[Math.round(value)]++);
      const common = [...levels.keys()].sort((a, b) => counts[b] - counts[a]).slice(0, PALETTE.length).sort((a, b) => a - b);
      shade = value => PALETTE[common.indexOf(Math.round(value))] ?? GREY;
      say = value => levels[Math.round(value)];
      key = common.map(level => [shade(level), levels[level], level]);
      rare = [...levels.keys()].filter(level => !common.includes(level));
    } else {
      const [low, high] = range(values), share = value => (value - low) / (high - low || 1);
      shade = value => `hsl(${265 - 215 * share(value)} 70% ${25 + 27 * share(value)}%)`;
      say = value => fixed(value, whole ? 0 : placesFor(high - low));
      key = [0, 1, 2, 3, 4].map(i => low + (high - low) * i / 4).map(value => [shade(value), say(value)]);
    }
    if (values.some(isNaN)) key.push([GREY, "missing"]);
    return {
      colour: i => isNaN(values[i]) ? GREY : shade(values[i]),
      words: i => `; ${name}: ${isNaN(values[i]) ? "missing" : say(values[i])}`,
      level: i => Math.round(values[i]),
      key,
      rare: rare.map(level => [levels[level], level]),
    };
  }

  // One axis: its ticks, and where a value falls between two pixels.
  function axis(values, from, to) {
    const [low, high] = range(values), span = high - low || 1;
    const power = 10 ** Math.floor(Math.log10(span / 6));
    const step = power * [1, 2, 5, 10].find(size => size * power >= span / 6), ticks = [];
    for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(n * step);
    const place = value => from + (to - from) * (0.03 + 0.94 * (value - low) / span);
    return {place, ticks: ticks.map(tick => [place(tick), fixed(tick, Math.max(0, placesFor(step) - 2))])};
  }

  function scatterPlot({names, scores, colours, total}) {
    scores = scores.map(unpack);
    const canvas = $("scatter"), marker = $("scatter-marker"), pen = canvas.getContext("2d");
    options($("scatter-x"), data.factors);
    options($("scatter-y"), data.factors, Math.min(1, scores.length - 1));
    options($("scatter-colour"), ["nothing", ...colours.map(one => one.name)], Math.min(1, colours.length));
    if (names.length < total) $("scatter-sample").textContent = `The plot shows a random sample of ${names.length.toLocaleString("en")} of ${total.toLocaleString("en")}.`;
    let a, b, xs, ys, paint, current = -1, held = false, alone = null;
    const shows = i => alone === null || paint.level(i) === alone;

    function isolate(level) {
      [alone, held] = [level, false];
      if (current >= 0 && !shows(current)) [current, marker.hidden] = [-1, true];
      draw();
    }

    // A button for each common group, and a menu of the others.
    function drawKey() {
      paint = colouring(colours[$("scatter-colour").selectedIndex - 1]);
      const entries = paint.key.map(([colour, label, level]) => {
        const parts = [make("i", {style: `background:${colour}`}), named(label)];
        if (level === undefined) return make("span", {}, ...parts);
        return make("button", {type: "button", title: "Show this group alone", value: level, onclick: () => isolate(alone === level ? null : level)}, ...parts);
      });
      const menu = make("select", {ariaLabel: "Show one of the other groups alone", autocomplete: "off"},
        new Option(`${paint.rare.length} others`, ""), ...paint.rare.map(([label, level]) => new Option(label, level)));
      menu.oninput = () => isolate(menu.value ? Number(menu.value) : null);
      $("scatter-key").replaceChildren(...entries, ...paint.rare.length ? [menu] : []);
      isolate(null);
    }

    function draw() {
      const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
      [a, b] = [$("scatter-x").selectedIndex, $("scatter-y").selectedIndex];
      const across = axis(scores[a], 48, width), up = axis(scores[b], height - 40, 0);
      [xs, ys] = [scores[a].map(across.place), scores[b].map(up.place)];
      Object.assign(canvas, {width: width * ratio, height: height * ratio});
      canvas.ariaLabel = `Scatter plot of ${data.factors[b]} against ${data.factors[a]}. The arrow keys move between rows.`;
      pen.scale(ratio, ratio);
      Object.assign(pen, {font: "13px sans-serif", textAlign: "center", textBaseline: "middle",
                          fillStyle: "#5b6876", strokeStyle: "#e8ecf0"});
      for (const [x, label] of across.ticks) { pen.strokeRect(x, 0, 0, height - 40); pen.fillText(label, x, height - 30); }
      for (const [y, label] of up.ticks) { pen.strokeRect(48, y, width, 0); pen.fillText(label, 33, y); }
      pen.fillText(data.factors[a], (width + 48) / 2, height - 10);
      pen.save();
      pen.rotate(-Math.PI / 2);
      pen.fillText(data.factors[b], (40 - height) / 2, 9);
      pen.restore();
      for (const inFront of [false, true]) names.forEach((_, i) => {
        if (shows(i) !== inFront) return;
        pen.globalAlpha = inFront ? 0.7 : 0.15;
        pen.fillStyle = !inFront ? GREY : alone !== null && paint.colour(i) === GREY ? PALETTE[0] : paint.colour(i);
        pen.beginPath();
        pen.arc(xs[i], ys[i], names.length > 2000 ? 2 : 3.2, 0, 2 * Math.PI);
        pen.fill();
      });
      for (const button of $("scatter-key").querySelectorAll("button")) button.ariaPressed = Number(button.value) === alone;
      for (const menu of $("scatter-key").querySelectorAll("select")) {
        menu.value = paint.rare.some(([, level]) => level === alone) ? alone : "";
      }
      if (current >= 0) point(current);
    }

    function point(i) {
      current = i;
      marker.hidden = false;
      marker.classList.toggle("held", held);
      Object.assign(marker.style, {left: `${xs[i]}px`, top: `${ys[i]}px`});
      canvas.title = names[i];
      const values = [a, b].map(k => `${data.factors[k]} ${fixed(scores[k][i])}`).join(", ");
      $("scatter-row").replaceChildren(make("b", {}, named(names[i])), `: ${values}${paint.words(i)}`);
    }

    function pointAtNearest(x, y, allowed = () => true) {
      let best = -1, least = Infinity;
      names.forEach((_, i) => {
        const distance = (xs[i] - x) ** 2 + (ys[i] - y) ** 2;
        if (distance < least && shows(i) && allowed(i)) [best, least] = [i, distance];
      });
      if (best >= 0) point(best);
    }

    canvas.onpointermove = event => held || pointAtNearest(event.offsetX, event.offsetY);
    canvas.onclick = event => {
      const before = held ? current : -1;
      pointAtNearest(event.offsetX, event.offsetY);
      held = current !== before;
      marker.classList.toggle("held", held);
    };
    canvas.onkeydown = event => {
      if (event.key === "Escape") marker.classList.toggle("held", held = false);
      const [dx, dy] = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[event.key] ?? [];
      if (dx === undefined) return;
      event.preventDefault();
      if (current < 0) return pointAtNearest(canvas.clientWidth / 2, canvas.clientHeight / 2);
      const [x, y] = [xs[current], ys[current]];
      pointAtNearest(x, y, i => 2 * (dx * (xs[i] - x) + dy * (ys[i] - y)) > Math.abs(dy * (xs[i] - x) + dx * (ys[i] - y)));
    };
    $("scatter-controls").oninput = event => event.target === $("scatter-colour") ? drawKey() : draw();
    addEventListener("resize", draw);
    drawKey();
  }

  function extremes({ends}) {
    options($("ends-factor"), data.factors);
    $("ends-factor").oninput = () => ends[$("ends-factor").selectedIndex].forEach(({names, scores, images}, side) => {
      const values = unpack(scores);
      $(side ? "ends-high" : "ends-low").replaceChildren(...names.map((name, i) =>
        make("tr", {}, ...(images ? [make("td", {}, make("img", {src: images[i], alt: "", className: "pixels"}))] : []),
             heading(name), make("td", {}, fixed(values[i])))));
    });
    $("ends-factor").oninput();
  }

  // A rows.js of another run may lie beside a page that was moved.
  const rows = window.pythaeBfRows?.key === document.currentScript.dataset.key ? window.pythaeBfRows : null;
  if (rows) {
    document.documentElement.classList.add("rows");
    for (const slot of document.querySelectorAll("[data-rows]")) slot.innerHTML = rows.parts[slot.dataset.rows];
  }
  if (!data) return;
  document.documentElement.classList.add("scripted");
  $("sliders")?.append(...data.sliders.filter(one => !one.tiles || $(`strip-${one.position}`)).map(sliderCard));
  if ($("slider-factor")) chooseSlider($("slider-factor"));
  if (data.loadings) loadingsTable(data.loadings);
  if (rows?.explorer) { scatterPlot(rows.explorer); extremes(rows.explorer); }
})();
