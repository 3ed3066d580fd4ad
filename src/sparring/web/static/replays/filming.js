// Save a replay as a video. The server renders it, or on a static site the browser records it.
import { element, fetched } from "./elements.js";
import { paint, textAsPicture } from "./paint.js";

const SIDE = 720;
const SMALLEST_LINE = 22; // This is in pixels. A large text board gets a larger video.
const LONGEST_SECONDS = 20;

function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function download(url, format, view) {
  const response = await fetched(`${url}?format=${format}${view === null ? "" : `&view=${view}`}`);
  save(await response.blob(), response.headers.get("content-disposition").match(/filename="(.*)"/)[1]);
}

/** Record `states`, each a picture or a text. Recording takes as long as the video lasts. */
export async function record(states, stepSeconds, name) {
  const lines = states.map((state) => state.text.split("\n"));
  const most = (sizes) => sizes.reduce((a, b) => Math.max(a, b), 0);
  const size = [most(lines.flat().map((line) => line.length)), most(lines.map((rows) => rows.length))];
  const pictures = states.map((state) => state.picture ?? textAsPicture(state.text, ...size));
  const { width, height } = pictures[0], fitted = SIDE / Math.max(width, height);
  const scale = states[0].picture ? fitted : Math.min(Math.max(fitted, SMALLEST_LINE), 3 * fitted);
  const even = (side) => 2 * Math.round((side * scale) / 2);
  const canvas = element("canvas", { width: even(width), height: even(height) });
  const recorder = new MediaRecorder(canvas.captureStream()), parts = [];
  recorder.ondataavailable = (event) => parts.push(event.data);
  const stopped = new Promise((resolve) => (recorder.onstop = resolve));
  const pause = 1000 * Math.min(stepSeconds, LONGEST_SECONDS / pictures.length);
  recorder.start();
  for (const picture of [...pictures, pictures.at(-1), pictures.at(-1)]) {
    await paint(canvas, picture);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  recorder.stop();
  await stopped;
  if (!parts[0]?.size) throw new Error("this browser recorded nothing");
  save(new Blob(parts, { type: parts[0].type }), `${name}.${parts[0].type.includes("mp4") ? "mp4" : "webm"}`);
}
