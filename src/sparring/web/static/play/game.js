// The page of an open game, with the parts that turn-based and real-time play share.
import { partsOf } from "../replays/elements.js";
import { Stage } from "../replays/stage.js";
import { call, sentence, startGame } from "./calls.js";
import { playLive } from "./live.js";
import { showStanding, standingOf } from "./standing.js";
import { playTurns } from "./turns.js";

const ENDINGS = { win: "You win", draw: "It is a draw", loss: "You lose", abandoned: "The game was abandoned" };
const RESIGNING = "Resign this rated game? Once you have moved, that counts as a loss.";
const root = document.querySelector("#game"), parts = partsOf(root);
const setup = JSON.parse(document.querySelector("#setup").textContent);

const table = {
  setup,
  parts,
  stage: new Stage(parts.stage),
  scene: null,

  /** Call the game's API. A successful call clears any error that is shown. */
  async call(path, body) {
    const answer = await call(`games/${setup.id}${path}`, body);
    parts.problem.hidden = parts.retry.hidden = true;
    return answer;
  },

  mayResign: () => !setup.ladder || confirm(RESIGNING),

  show(scene, status, seconds = 0) {
    const { ending } = (this.scene = scene);
    if (ending) status = inWords(ending);
    this.stage.show(scene.picture, scene.text, seconds);
    if (parts.status.textContent !== status) parts.status.textContent = status;
    Object.assign(root.dataset, { step: scene.step, turn: scene.turn });
    Object.assign(parts.verdict, { hidden: !ending, textContent: status });
    parts.resign.hidden = Boolean(ending);
    parts.again.hidden = !ending;
    if (ending?.problem) this.complain(new Error(ending.problem));
    if (ending?.review) Object.assign(parts.review, { hidden: false, href: ending.review });
    if (ending?.replay) {
      Object.assign(parts.replay, { hidden: false, href: ending.replay });
      refreshStanding();
    }
  },

  complain(error) {
    Object.assign(parts.problem, { hidden: false, textContent: sentence(error.message) });
  },
};

function inWords({ result, place, returns, reason }) {
  const words = (place ? `You finish ${place}` : ENDINGS[result]) + (reason && ` (${reason})`);
  if (!returns) return words;
  const shown = returns.map((value) => String(Number(value.toPrecision(6))).replace("-", "−"));
  const [yours] = shown.splice(setup.team, 1);
  return `${words}. Your return is ${yours}, against ${shown.join(" and ")}`;
}

function refreshStanding() {
  if (!setup.ladder) return;
  standingOf(setup.room, setup.person).then((standing) => {
    showStanding(parts.standing, standing);
    parts.again.disabled = standing.opponent === null;
  }, table.complain);
}

parts.again.onclick = () => startGame(setup.room, setup.again).catch(table.complain);
refreshStanding();
parts.retry.onclick = () => location.reload();
table.call("").then((scene) => (setup.controls ? playLive : playTurns)(table, scene), (error) => {
  table.complain(error);
  parts.retry.hidden = false;
});
