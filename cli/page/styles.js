// An algorithm has one colour and dash in every view, whatever the collective or the ranks.

// Okabe and Ito's colours, which colour-blind readers can tell apart, and three darker ones.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#b8ad14", "#5e3c99", "#8c510a", "#a50f3c"];
const DASHES = [[], [7, 4], [2, 3]];
const SHAPES = ["circle", "rect", "triangle", "rectRot"];
const INK = "#1c2126";

const styleNumbers = new Map();

/** Gives each name the first style that no other algorithm of its collectives has. */
function assignStyles(namesByCollective) {
  styleNumbers.clear();
  const groups = [namesByCollective.allreduce, ...Object.values(namesByCollective)];
  for (const name of unique(groups.flat()).filter((each) => each !== "default")) {
    const taken = new Set(groups.filter((group) => group.includes(name)).flat().map((other) => styleNumbers.get(other)));
    let number = 0;
    while (taken.has(number)) ++number;
    styleNumbers.set(name, number);
  }
}

function styleOf(name) {
  if (name === "default") return { colour: INK, dash: DASHES[2], shape: "crossRot" };
  // A name that only a log has is styled by its letters.
  const number = styleNumbers.get(name.split(":")[0]) ?? [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return { colour: COLOURS[number % COLOURS.length], dash: DASHES[Math.floor(number / COLOURS.length) % DASHES.length], shape: SHAPES[number % SHAPES.length] };
}
