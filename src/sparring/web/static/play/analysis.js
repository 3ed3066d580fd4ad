// The analysis board: step through a game, try other moves, and have its mistakes marked.
import { dot, element, partsOf, percent, signed, valueBar } from "../replays/elements.js";
import { shade, Stage } from "../replays/stage.js";
import { call, sentence } from "./calls.js";

const SIGNS = { inaccuracy: "?!", mistake: "?", blunder: "??" };
const root = document.querySelector("#game"), parts = partsOf(root), stage = new Stage(parts.stage);
const setup = JSON.parse(document.querySelector("#setup").textContent), query = new URLSearchParams(location.search);

// `game` is the whole line, of which the first `at` moves are on the board. `judged` holds its review.
let game = { start: "", moves: [] }, at = 0, judged = [], latest = 0;

const ask = (path, position) => call(`rooms/${setup.room}/${path}`, {
  ...position, agent: parts.agent.value, sims: Number(parts.effort.value) || null,
});

function complain(error) {
  Object.assign(parts.problem, { hidden: false, textContent: sentence(error.message) });
}

/** Analyse a position and show it, unless another has been asked for meanwhile. Return it if it is shown. */
async function visit(position) {
  const request = ++latest;
  root.ariaBusy = "true";
  const shown = await ask("analysis", position).catch((error) => request === latest && complain(error));
  if (request !== latest) return null;
  root.ariaBusy = "false";
  if (!shown) return null;
  parts.problem.hidden = true;
  const kept = shown.board === game.start ? shown.moves.findIndex((move, index) => move !== game.moves[index]) : 0;
  if (kept >= 0) {
    game = { start: shown.board, moves: shown.moves };
    judged = judged.slice(0, kept);
    parts.summary.textContent = "";
    const address = new URLSearchParams({ ...(game.start && { start: game.start }), moves: game.moves.join(",") });
    history.replaceState(null, "", `?${address}`);
  }
  at = shown.moves.length;
  show(shown);
  return shown;
}

function goTo(count) {
  at = Math.max(0, Math.min(count, game.moves.length));
  return visit({ start: game.start, moves: game.moves.slice(0, at) });
}

function show({ board, moves, seat, picture, text, spots, result, analysis }) {
  const candidates = analysis?.candidates ?? [], visits = candidates.reduce((sum, one) => sum + one.visits, 0);
  const shares = new Map(candidates.map((one) => [String(one.move), one.visits / Math.max(visits, 1)]));
  const button = (move, label = move) =>
    element("button", { type: "button", ariaLabel: `Play ${label}`, onclick: () => visit({ start: board, moves: [...moves, move] }) });
  stage.show(picture, text);
  stage.mark(spots, (move) => shade(button(move), shares.get(move), move === String(analysis.best)));
  parts.status.replaceChildren(...(result ? [result] : [dot(setup.colours[seat]), ` Seat ${seat} to move`]));
  parts.advice.replaceChildren(...(analysis ? [
    valueBar(Math.max(-1, Math.min(analysis.value, 1))),
    element("p", { className: "line" }, analysis.proven ? `A proven ${analysis.proven}: ` : "Best line: ",
      element("b", {}, (analysis.line_labels ?? analysis.line).join(" "))),
  ] : []));
  parts.candidates.replaceChildren(...candidates.map(({ move, label = move, value, visits, prior }) => element("tr", {},
    element("th", { scope: "row" }, Object.assign(button(String(move), label), { textContent: label })),
    ...[value === null ? "" : signed(value), visits.toLocaleString("en"), percent(prior)].map((cell) => element("td", { className: "num" }, cell)))));
  parts.first.disabled = parts.back.disabled = at === 0;
  parts.last.disabled = parts.forward.disabled = at === game.moves.length;
  parts.review.disabled = !game.moves.length;
  root.dataset.step = at;
  listMoves();
}

function listMoves() {
  parts.log.replaceChildren(...game.moves.map((move, index) => {
    const { seat, mark, best, before, after, move: label = move } = judged[index] ?? {};
    // A marked move leads to the position before it, where the better one can be seen.
    const go = element("button", { type: "button", onclick: () => goTo(mark ? index : index + 1) }, label + (SIGNS[mark] ?? ""));
    const note = mark ? `${mark}: ${signed(after)}, but ${best} keeps ${signed(before)}` : after === undefined ? "" : signed(after);
    return element("li", { className: mark ?? "", ariaCurrent: index + 1 === at ? "step" : null },
      element("small", {}, index + 1), seat === undefined ? element("i") : dot(setup.colours[seat]), go, element("small", {}, note));
  }));
}

async function review() {
  const reviewed = game;
  parts.summary.textContent = "Reviewing…";
  const found = await ask("review", game).catch(complain);
  if (reviewed !== game) return;
  judged = found ?? [];
  const counts = setup.colours.map((_, seat) => judged.filter((one) => one.seat === seat && one.mark).length);
  parts.summary.textContent = found ? `Marked moves: ${counts.map((count, seat) => `${count} of seat ${seat}`).join(", ")}.` : "";
  listMoves();
}

parts.first.onclick = () => goTo(0);
parts.back.onclick = () => goTo(at - 1);
parts.forward.onclick = () => goTo(at + 1);
parts.last.onclick = () => goTo(game.moves.length);
parts.agent.onchange = parts.effort.onchange = () => goTo(at);
parts.review.onclick = review;
parts.form.onsubmit = (event) => {
  event.preventDefault();
  visit({ start: parts.position.value });
};
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !(event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, input"))) goTo(at + step);
});
const opened = await visit({ start: query.get("start") ?? "", moves: (query.get("moves") ?? "").split(",").filter(Boolean) });
if (opened && query.has("review")) review();
