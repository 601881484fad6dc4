// Fills the page from its data. A group is one kernel and dtype of one suite, and with --by one choice of params.

const data = JSON.parse(byId("data").textContent);
const sameGroup = (a) => (b) => ["suite", "kernel", "dtype", "params"].every((key) => a[key] === b[key]);

// The page leads with the tolerance for the usual test, which holds against fp64 too.
const offered = (advice) =>
  ({ ...advice, atol: advice.usual_atol ?? advice.atol, rtol: advice.usual_rtol ?? advice.rtol });

// An integer output has a tolerance of its own, beside that of the other outputs.
function tolerancesOf(kernel) {
  const { recommendations, refused } = data.tolerances;
  const all = [...recommendations.map(offered), ...refused].filter(sameGroup(kernel));
  const main = all.find((each) => !each.output) ?? all[0];
  return {
    advice: main?.code && main,
    refusal: main && !main.code ? main : undefined,
    tolerances: main ? [main, ...all.filter((each) => each !== main)] : [],
    table: data.sliders.find((each) => sameGroup(kernel)(each) && each.output === main?.output),
  };
}

const groups = data.summary.kernels.map((kernel, row) => ({
  ...kernel,
  ...data.charts[row],
  label: kernel.params ? `${kernel.kernel} ${kernel.params}` : kernel.kernel,
  results: data.summary.groups.filter(sameGroup(kernel)),
  ...tolerancesOf(kernel),
}));

// The gravest first.
const VERDICTS = [
  ["bug", "✕", "bad"], ["crash", "✕", "bad"], ["timeout", "✕", "bad"], ["error", "✕", "bad"],
  ["suspect", "▲", "doubt"], ["unjudged", "?", "doubt"], ["imprecise", "≈", "doubt"],
  ["ok", "✓", "fine"], ["unsupported", "–", ""],
];
const present = (verdicts) => VERDICTS.filter(([name]) => verdicts[name] > 0);

const chosen = () => groups[byId("group").value];
const outputRow = () => Number(byId("output").value);
const sizeRow = () => Number(byId("size").value);
const rivals = (group) => groups.filter((other) => sameGroup(group)({ ...other, kernel: group.kernel }));

function showAnswer() {
  const [headline, ...rest] = data.answer.split(". ");
  document.title = `${data.run}: tolsweep report`;
  show("title", `${data.run}, measured by tolsweep ${data.version}`);
  show("answer", headline);
  show("counts", rest.join(". "));
  const alarms = data.summary.alarms.map((alarm) =>
    html("div", { class: ["suspect", "unjudged", "imprecise"].includes(alarm.verdict) ? "alarm" : "alarm grave" },
      html("p", {}, prose(alarm.text)), code(alarm.worst.message?.includes("\n") ? alarm.worst.message : null),
      code(alarm.worst.replay)));
  const notes = [data.summary.unfinished, ...data.tolerances.notes,
    ...data.summary.origins.map((origin) => origin.stands_apart)];
  const hidden = alarms.splice(3);
  show("alarms", alarms,
    hidden.length > 0 && html("details", {}, html("summary", {}, `${hidden.length} more`), hidden),
    notes.filter(Boolean).map((note) => html("p", { class: "alarm" }, prose(note))));
}

function showOverview() {
  const badge = (group) => ([name, sign, kind]) =>
    [html("span", { class: kind }, `${sign} ${count(group.verdicts[name])} ${name}`), " "];
  const oldRule = (old) => (old ? `${old.rule}: ${percent(old.flake_rate)}` : "–");
  show("overview", table(
    ["Suite", "Kernel", "dtype", "Verdicts", "atol", "rtol", "Fails at most", "The rule in use fails"],
    groups.map((group) => [
      group.suite, group.label, group.dtype, present(group.verdicts).flatMap(badge(group)),
      html("b", {}, number(group.advice?.atol)), html("b", {}, number(group.advice?.rtol)),
      group.advice ? percent(group.advice.rate) : "no promise",
      oldRule((group.advice ?? group.refusal)?.in_use)])));
  byId("overview").querySelectorAll("tbody tr").forEach((row, index) => {
    row.onclick = () => chooseGroup(index);
  });
}

function showAdvice(group) {
  const detail = (topic, text) => html("tr", {}, html("th", { scope: "row" }, topic), html("td", {}, text));
  const describe = (own) => {
    const line = own.usual_code ?? own.code;
    const subject = own.output ? ` for ${own.output}` : "";
    return [
      html("h2", {}, line ? `Recommended${subject}, against ${own.compared_with}` : `No tolerance${subject}`), code(line),
      html("table", {}, own.topics.map((topic, row) => detail(topic, prose(own.sentences[row]))),
        line && line !== own.code ? detail("With fp64", ["With an fp64 reference, this tighter one holds too:", code(own.code)]) : null)];
  };
  show("advice", group.tolerances.flatMap(describe), group.tolerances.length === 0 &&
    html("p", {}, "There is no tolerance for this kernel: nothing that it returned is compared with another answer."));
}

// A row lists, in pairs, a stop of atol and how many cases first pass there.
function failing(grid, atolStop, rtolStop) {
  const row = grid.rows[rtolStop];
  let cases = 0;
  for (let i = 0; i < row.length; i += 2) cases += row[i] > atolStop ? row[i + 1] : 0;
  return cases;
}

function showPower(own, atolStop, rtolStop) {
  const rows = own.wrong.map((grid) => {
    const share = failing(grid, atolStop, rtolStop) / grid.cases;
    const bar = html("div", { class: "bar" }, html("div", { style: `width: ${100 * share}%` }));
    return [grid.name, bar, percent(share)];
  });
  show("power", table([], rows), remark("Of all cases, even those that a defect leaves unchanged."));
}

// The recommended curve stays while the sliders move, so that a setting can be compared with it.
function showFlakeChart(own, advice, atolStop, rtolStop) {
  const point = (row, stop) => [own.atols[row], failing(own.right, row, stop) / own.right.cases];
  const curve = (stop, style, dotStop, role) => ({
    name: `rtol ${number(own.rtols[stop])}${role}`, style,
    points: own.atols.map((_, row) => point(row, stop)), dots: dotStop === null ? [] : [point(dotStop, stop)],
  });
  const advised = advice ? own.rtols.indexOf(advice.rtol) : null;
  const series = [
    advice && curve(advised, 0, own.atols.indexOf(advice.atol), " (recommended)"),
    rtolStop !== advised && curve(rtolStop, 2, atolStop, " (this setting)"),
    rtolStop > 0 && advised !== 0 && curve(0, 1, null, "")];
  show("flake-chart", chart({
    series: series.filter(Boolean), showsZero: true, xName: "atol", yName: "cases that fail", yShow: percent,
    guides: [{ x: own.atols[atolStop], name: "atol" }, { y: advice?.rate, name: "promised" }],
  }));
}

function showSetting() {
  const { table: own, advice } = chosen();
  const [atolStop, rtolStop] = ["atol", "rtol"].map((id) => Number(byId(id).value));
  const [atol, rtol] = [own.atols[atolStop], own.rtols[rtolStop]];
  const { cases } = own.right;
  const failures = failing(own.right, atolStop, rtolStop);
  for (const [id, value] of [["atol", atol], ["rtol", rtol]]) {
    show(`${id}-value`, number(value));
    byId(id).setAttribute("aria-valuetext", number(value));
  }
  const all = (advice ?? chosen().refusal).cases === cases ? "" : "the first ";
  const against = (advice ?? chosen().refusal).against === "reference" ? " against fp64" : "";
  show("flakes", `Fails ${count(failures)} of ${all}${count(cases)} cases${against}: ${percent(failures / cases)}`);
  showFlakeChart(own, advice, atolStop, rtolStop);
  showPower(own, atolStop, rtolStop);
}

function resetSliders() {
  const { table: own, advice, refusal } = chosen();
  byId("sliders").hidden = !own;
  if (!own) return;
  const start = advice ?? refusal.in_use;
  for (const [id, stops] of [["atol", own.atols], ["rtol", own.rtols]]) {
    byId(id).max = stops.length - 1;
    byId(id).value = stops.indexOf(start[id]);
  }
  showSetting();
}

function showDistribution(group) {
  const measure = byId("measure");
  show("distribution", chart({
    series: rivals(group).map((other, style) =>
      ({ name: other.label, style, points: other.curves[outputRow()][measure.value] })),
    xName: `${measure.selectedOptions[0].text} in ${group.outputs[outputRow()]}, against fp64`,
    yName: "cases that reach it", yShow: percent, empty: "No kernel has an error in this output.",
  }));
}

function showGrowth(group) {
  const points = (other, which) => other.sizes[sizeRow()].bins.map((bin) =>
    [Math.sqrt(Math.max(1, bin.low) * bin.high), bin.errors[outputRow()][which]]);
  show("growth", chart({
    series: rivals(group).flatMap((other, style) => [
      { name: other.label, style, dots: true, points: points(other, 0) },
      { style, dots: true, faint: true, points: points(other, 1) }]),
    xName: group.sizes[sizeRow()].name, yName: `largest error in ${group.outputs[outputRow()]}`,
    empty: "No kernel has an error in this output.",
  }), remark("Filled dots are the typical inexact case, and hollow ones the worst."));
}

function mapCell(bin) {
  if (!bin) return "";
  const [name, sign, kind] = present(bin.verdicts)[0];
  const title = present(bin.verdicts).map(([each]) => `${count(bin.verdicts[each])} ${each}`).join(", ");
  const share = name === "ok" ? "" : ` ${percent(bin.verdicts[name] / bin.cases)}`;
  return html("td", { class: kind, title }, sign + share);
}

function showMap(group) {
  const rows = groups.filter((other) => other.suite === group.suite);
  const binsOf = (other) => other.sizes[sizeRow()].bins;
  const bins = rows.flatMap(binsOf);
  const octaves = [...new Set(bins.map((bin) => bin.octave))].sort((a, b) => a - b);
  const heading = (octave) => {
    const own = bins.filter((bin) => bin.octave === octave);
    const high = Math.max(...own.map((bin) => bin.high));
    return own.every((bin) => bin.low === high) ? `${high}` : `≤${high}`;
  };
  show("map", table([group.sizes[sizeRow()].name, ...octaves.map(heading)],
    rows.map((other) => [`${other.label}, ${other.dtype}`,
      ...octaves.map((octave) => mapCell(binsOf(other).find((bin) => bin.octave === octave)))])),
  remark("Each cell shows its gravest verdict, and that verdict's share: ✓ ok, ≈ imprecise, ▲ suspect, ? unjudged, " +
    "✕ bug, crash, timeout or error, – unsupported."));
}

function showSideBySide(group) {
  const rows = rivals(group).flatMap((other) => other.devices.map((device) =>
    [other.label, device.name, ...device.errors[outputRow()].map(number), duration(device.seconds)]));
  show("side-by-side", table(["Kernel", "Device", "Median", "99%", "Largest", "Time"], rows),
    remark(`Relative L2 error in ${group.outputs[outputRow()]}, in ${group.dtype}, and the median time of a call.`));
}

function showWorst(group) {
  const item = (words, example) => [html("p", {}, words), code(example.replay)];
  const errors = group.results.filter((result) => result.worst).flatMap(({ worst }) =>
    item(`The largest error in ${worst.output}: ${number(worst.max_abs_err)}, which is ${worst.verdict}.`, worst));
  const rules = group.rules.filter((rule) => rule.first_failure).flatMap((rule) =>
    item(`The rule ${rule.text} fails ${count(rule.failures)} of ${count(rule.cases)} cases ` +
      `(${percent(rule.flake_rate)}). The first:`, rule.first_failure));
  show("worst", errors, rules, errors.length + rules.length === 0 && remark("No measured result has any error."));
}

function showCharts() {
  for (const part of [showDistribution, showGrowth, showMap, showSideBySide]) part(chosen());
}

// Offers the rows whose names are not null, and keeps the choice if it is still among them.
function offer(id, names, usual) {
  const before = byId(id).selectedOptions[0]?.text;
  show(id, names.map((name, row) => name !== null && html("option", { value: row }, name)));
  byId(id).value = names.includes(before) ? names.indexOf(before) : usual;
}

function chooseGroup(index) {
  const group = groups[index];
  byId("group").value = index;
  byId("overview").querySelectorAll("tbody tr").forEach((row, at) => row.classList.toggle("chosen", at === index));
  const outputs = group.outputs.map((name) => (group.results.some((result) => result.output === name) ? name : null));
  offer("output", outputs, outputs.findIndex((name) => name !== null));
  offer("size", group.sizes.map((size) => (size.bins.length > 0 ? size.name : null)), group.sizes.length - 1);
  showAdvice(group);
  resetSliders();
  showCharts();
  showWorst(group);
}

showAnswer();
showOverview();
offer("group", groups.map((group) => `${group.suite}, ${group.label}, ${group.dtype}`), 0);
byId("group").onchange = () => chooseGroup(Number(byId("group").value));
for (const id of ["output", "size", "measure"]) byId(id).onchange = showCharts;
for (const id of ["atol", "rtol"]) byId(id).oninput = showSetting;
byId("reset").onclick = resetSliders;
chooseGroup(0);
