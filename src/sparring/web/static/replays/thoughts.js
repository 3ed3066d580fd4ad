// Show each seat's action, value and policy in a replay.
import { dot, element, policyBars, valueBar } from "./elements.js";

const SVG = "http://www.w3.org/2000/svg";
const MOST_BARS = 5;

/** Return a seat's last choice up to `step` that has `key`, along with its step. */
export function latest(film, step, seat, key) {
  for (let at = step; at >= 0; at--) {
    const choice = film.frames[at].choices.find((each) => each.seat === seat && key in each);
    if (choice) return { ...choice, step: at };
  }
  return null;
}

function policyOf(choice, most) {
  const heads = Object.entries(choice.policy ?? {});
  if (heads.length === 1) return policyBars(heads[0][1], choice.action, most);
  const label = (head, name) => (Number.isNaN(Number(name)) ? name : `${head} ${name}`);
  // An action is written as "HEAD CHOICE" for each head that was used.
  const taken = new Map((choice.action ?? "").split(", ").map((words) => words.split(" ")));
  return heads.filter(([head]) => taken.has(head)).flatMap(([head, probabilities]) =>
    policyBars(probabilities.map(([name, probability]) => [label(head, name), probability]), label(head, taken.get(head)), 2));
}

/** Build a card for each seat. Only seat `view` shows its value and policy, or every seat if `view` is
 *  null. */
export function seatCards(film, step, view) {
  return film.players.map((player, seat) => {
    const choice = view === null || view === seat ? latest(film, step, seat, "action") : null;
    const acts = choice?.step === step;
    const card = element("li", { className: acts ? "seat acting" : "seat" },
      element("h3", { title: player }, dot(film.colours[seat]), element("span", {}, player), element("small", {}, `seat ${seat}`)));
    if (!choice) return card;
    const drawn = choice.step < film.opening ? " (opening)" : "";
    card.append(element("p", { className: "hint" }, acts ? "Plays " : "Played ", element("b", {}, choice.action), drawn));
    if ("value" in choice) card.append(valueBar(choice.value));
    card.append(...policyOf(choice, film.players.length > 2 ? 2 : MOST_BARS));
    return card;
  });
}

/** Plot each seat's value over the game, and return whether there were any values. */
export function plotValues(svg, film, view) {
  const last = Math.max(film.frames.length - 1, 1);
  const lines = film.players.flatMap((_, seat) => {
    const points = film.frames.flatMap((frame, step) => frame.choices
      .filter((choice) => choice.seat === seat && "value" in choice && (view === null || view === seat))
      .map((choice) => `${(100 * step) / last},${-choice.value}`));
    if (!points.length) return [];
    const line = document.createElementNS(SVG, "polyline");
    line.setAttribute("points", [points[0], ...points].join(" "));
    line.setAttribute("stroke", film.colours[seat]);
    return [line];
  });
  svg.replaceChildren(...lines);
  return lines.length > 0;
}
