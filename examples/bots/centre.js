// A bot in JavaScript: of the legal moves, it plays one near the middle of the list.
//
// sparring check "cmd:node examples/bots/centre.js" --game connect4

const readline = require("node:readline");

function reply(request, fields) {
  console.log(JSON.stringify({ id: request.id, ...fields }));
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.type === "hello") {
    reply(message, { ready: true, protocol: 1, arrays: false });
  } else if (message.type === "act") {
    const { legal, seed } = message;
    reply(message, { move: legal[Math.floor((legal.length - (seed % 2)) / 2)] });
  }
});
