// A game in real time. The server's clock runs while the socket is open, so to close it is to pause.
import { gamepads, Pad } from "./pad.js";

const START_BUTTON = 9;
const NORMAL_CLOSURE = 1000;

export function playLive(table, first) {
  const { setup: { controls, id }, parts, stage } = table;
  const pad = new Pad(stage, parts.touch, Boolean(controls.aim));
  let socket = null, leaving = false, startHeld = false;

  function show(scene, status, seconds) {
    table.show(scene, status, seconds);
    for (const button of document.querySelectorAll("[data-button]")) {
      const name = button.dataset.button.toLowerCase(), heads = Object.values(scene.legal);
      const named = table.setup.heads.some((head) => head.names.includes(name));
      button.classList.toggle("spent", named && !heads.some((names) => names.includes(name)));
    }
  }

  function rest(scene) {
    show(scene, scene.step ? "Paused" : "Ready");
    Object.assign(parts.start, { hidden: Boolean(scene.ending), textContent: scene.step ? "Resume" : "Start" });
    parts.pause.hidden = true;
    (scene.ending ? parts.again : parts.start).focus({ preventScroll: true });
  }

  function start() {
    if (socket || table.scene.ending) return;
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/play/games/${id}/live`);
    leaving = false;
    parts.start.hidden = parts.problem.hidden = true;
    socket.onopen = () => {
      parts.pause.hidden = false;
      parts.status.textContent = "Playing";
      pad.connect((held) => socket.readyState === WebSocket.OPEN && socket.send(held));
    };
    socket.onmessage = (event) => {
      const scene = JSON.parse(event.data);
      show(scene, "Playing", scene.step > table.scene.step ? controls.step_seconds : 0);
    };
    socket.onclose = (event) => {
      socket = null;
      pad.connect(null);
      if (!leaving && !table.scene.ending) table.complain(new Error(event.reason || "the connection was lost, or the game is open in another tab"));
      // Whoever is still holding the fire key has not asked for another game.
      if (table.scene.ending) parts.pause.hidden = true;
      else rest(table.scene);
    };
  }

  function pause() {
    leaving = true;
    socket?.close(NORMAL_CLOSURE);
  }

  const toggle = () => (socket ? pause() : start());
  parts.start.onclick = start;
  parts.pause.onclick = pause;
  parts.resign.onclick = () => {
    pause();
    table.call("/resign", {}).then(rest, table.complain);
  };
  document.addEventListener("keydown", (event) => ["Escape", "KeyP"].includes(event.code) && !event.repeat && !event.ctrlKey && toggle());
  document.addEventListener("visibilitychange", () => document.hidden && pause());
  setInterval(() => {
    const held = gamepads().some((gamepad) => gamepad.buttons[START_BUTTON]?.pressed);
    if (held && !startHeld) toggle();
    startHeld = held;
  }, 50);
  rest(first);
}
