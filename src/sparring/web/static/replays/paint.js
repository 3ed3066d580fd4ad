// Paint the shapes of sparring.games.drawing on a canvas. A shape is [kind, ...fields].
const HEX_RADIUS = 3 ** -0.5;
const DISC_RADIUS = 0.42;
const HEX_CORNERS = [0, 1, 2, 3, 4, 5].map((corner) =>
  [Math.cos, Math.sin].map((axis) => 0.93 * HEX_RADIUS * axis((corner * Math.PI) / 3)));
const FONT = "Inter, system-ui, sans-serif";
const MOST_IMAGES_KEPT = 64;
const images = new Map(), awaited = new WeakMap();

/** Return a bitmap's image, and a promise that settles once it is decoded or found to be damaged. */
function decoded(jpeg) {
  const entry = images.get(jpeg) ?? { image: Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` }) };
  entry.ready ??= entry.image.decode().catch(() => {}).then(() => (entry.isReady = true));
  images.delete(jpeg);
  images.set(jpeg, entry);
  if (images.size > MOST_IMAGES_KEPT) images.delete(images.keys().next().value);
  return entry;
}

function eachCell(rows, colours, paintCell) {
  rows.forEach((cells, row) => [...cells].forEach((cell, column) => {
    if (Object.hasOwn(colours, cell)) paintCell(column, row, colours[cell]);
  }));
}

const PAINTERS = {
  Rectangle(pen, x, y, width, height, colour) {
    pen.fillStyle = colour;
    pen.fillRect(x, y, width, height);
  },
  Circle(pen, x, y, radius, colour) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, Math.abs(radius), 0, 2 * Math.PI);
    pen.fill();
  },
  Line(pen, x1, y1, x2, y2, colour, thickness) {
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x2, y2);
    pen.stroke();
  },
  Polygon(pen, corners, colour) {
    pen.fillStyle = colour;
    pen.beginPath();
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.fill();
  },
  Label(pen, x, y, text, colour, height) {
    // Browsers round a font's size, so letters under one unit high are drawn large and shrunk.
    pen.save();
    pen.translate(x, y);
    pen.scale(height / 40, height / 40);
    Object.assign(pen, { fillStyle: colour, font: `500 37px ${FONT}`, textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, 0, 1);
    pen.restore();
  },
  Discs(pen, rows, colours, x, y) {
    eachCell(rows, colours, (column, row, colour) =>
      PAINTERS.Circle(pen, x + column + 0.5, y + row + 0.5, DISC_RADIUS, colour));
  },
  Hexes(pen, rows, colours, x, y) {
    eachCell(rows, colours, (column, row, colour) => {
      const across = x + HEX_RADIUS * (1 + 1.5 * column), down = y + row + 0.5 + (column % 2) / 2;
      PAINTERS.Polygon(pen, HEX_CORNERS.map(([dx, dy]) => [across + dx, down + dy]), colour);
    });
  },
  Bitmap(pen, x, y, width, height, { image }) {
    pen.imageSmoothingEnabled = false;
    if (image.naturalWidth) pen.drawImage(image, x, y, width, height);
  },
};

/** Paint a picture so that it fills the canvas. The last picture stays until this one's bitmaps are decoded. */
export async function paint(canvas, picture) {
  const shapes = picture.shapes.map((shape) => (shape[0] === "Bitmap" ? [...shape.slice(0, 5), decoded(shape[5])] : shape));
  const pending = shapes.filter((shape) => shape[0] === "Bitmap" && !shape[5].isReady);
  awaited.set(canvas, shapes);
  if (pending.length) await Promise.all(pending.map((shape) => shape[5].ready));
  if (awaited.get(canvas) !== shapes) return;
  const pen = canvas.getContext("2d");
  pen.setTransform(canvas.width / picture.width, 0, 0, canvas.height / picture.height, 0, 0);
  PAINTERS.Rectangle(pen, 0, 0, picture.width, picture.height, picture.background);
  for (const [kind, ...fields] of shapes) PAINTERS[kind]?.(pen, ...fields);
}

/** Return the picture as a seat sees it, or the whole picture if `seat` is null. */
export function seenBy(picture, seat) {
  const shown = (shape) => (shape[0] !== "Secret" ? [shape] : seat === null || shape[1].includes(seat) ? shape[2] : []);
  return { ...picture, shapes: picture.shapes.flatMap(shown) };
}

/** Turn text into a picture with one letter per cell, to record a game that has no drawing. */
export function textAsPicture(text, columns, rows) {
  const shapes = text.split("\n").flatMap((line, row) =>
    [...line].map((letter, column) => ["Label", 1.3 + 0.6 * column, 1.5 + row, letter, "#e8ecf4", 0.8]));
  return { width: Math.max(12, 2 + 0.6 * columns), height: 2 + rows, background: "#1c2333", shapes };
}
