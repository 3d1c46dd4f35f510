// Comparing texts line by line, so that showing a new text leaves the cursor and the scroll with their lines.

const MOST_DIFFERENCES = 1000; // time and memory grow with the square of this

// For each line of `old`, its index in `next`, or undefined if it is gone.
function match(old, next) {
  const places = new Array(old.length);
  let [oldEnd, nextEnd, start] = [old.length, next.length, 0];
  // Match the ends first, so that the empty strings after the final line breaks are paired with each other.
  while (oldEnd && nextEnd && old[oldEnd - 1] === next[nextEnd - 1]) places[--oldEnd] = --nextEnd;
  while (start < oldEnd && start < nextEnd && old[start] === next[start]) places[start] = start++;
  for (const [x, y] of commonLines(old.slice(start, oldEnd), next.slice(start, nextEnd))) places[start + x] = start + y;
  return places;
}

// Myers's algorithm. Texts that are too far apart count as having nothing in common.
function commonLines(old, next) {
  if (!old.length || !next.length) return [];
  // A path has reached line `x` of `old`, by way of a run of equal lines that began at `start`.
  let paths = [];
  for (let differences = 0; differences <= MOST_DIFFERENCES; differences++) {
    const longer = [];
    for (let removals = 0; removals <= differences; removals++) {
      const [toRemove, toAdd] = [paths[removals - 1], paths[removals]];
      const removing = toRemove && (!toAdd || toRemove.x >= toAdd.x);
      const parent = removing ? toRemove : toAdd;
      const start = (parent?.x ?? 0) + (removing ? 1 : 0);
      const shift = differences - 2 * removals;
      let x = start;
      while (x < old.length && old[x] === next[x + shift]) x++;
      const path = { parent, start, x, shift };
      if (x >= old.length && x + shift >= next.length) return pairsAlong(path);
      longer.push(path);
    }
    paths = longer;
  }
  return [];
}

function pairsAlong(end) {
  const pairs = [];
  for (let path = end; path; path = path.parent) {
    for (let x = path.start; x < path.x; x++) pairs.push([x, x + path.shift]);
  }
  return pairs;
}

// The stretches of `old` that differ, in order, each with the lines that take its place.
export function hunks(old, next) {
  const found = [];
  let [start, taken] = [0, 0];
  [...match(old, next), next.length].forEach((place, end) => {
    if (place === undefined) return;
    if (end > start || place > taken) found.push({ start, end, lines: next.slice(taken, place) });
    [start, taken] = [end + 1, place + 1];
  });
  return found;
}
