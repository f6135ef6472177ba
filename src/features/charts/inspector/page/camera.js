// Panning and zooming, by mouse, touch and keys.

/** @import { Frame } from "./api.js" */
import { byId } from "./dom.js";

const [LEAST, MOST] = [0.02, 3];
/** Below this the names cannot be read. */
const LEGIBLE = 0.55;
const MARGIN = 20;

const graph = byId("graph");
let [x, y, scale] = [0, 0, 1];
/** How it was last aimed, which it does again in a resized window until the user moves it. @type {(() => void) | null} */
let aim = null;

/** @param {number} toX @param {number} toY */
function move(toX, toY, toScale = scale) {
  [x, y, scale, aim] = [toX, toY, toScale, null];
  byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

/** @param {number} across @param {number} down */
export const pan = (across, down) => move(x + across, y + down);

/** @param {number} factor */
export function zoom(factor, atX = graph.clientWidth / 2, atY = graph.clientHeight / 2) {
  const next = Math.min(MOST, Math.max(Math.min(LEAST, scale), scale * factor));
  move(atX - ((atX - x) * next) / scale, atY - ((atY - y) * next) / scale, next);
}

/** @param {Frame} frame */
const fitting = (frame) => Math.max(1e-4, Math.min(1.2, (graph.clientWidth - MARGIN) / frame.width, (graph.clientHeight - MARGIN) / frame.height));

/** @param {Frame} frame */
export function centre(frame, toScale = Math.max(scale, 0.9)) {
  const [middleX, middleY] = [frame.x + frame.width / 2, frame.y + frame.height / 2];
  move(graph.clientWidth / 2 - middleX * toScale, graph.clientHeight / 2 - middleY * toScale, toScale);
}

/** @param {Frame} whole */
export function fit(whole) {
  centre(whole, fitting(whole));
  aim = () => fit(whole);
}

/** Shows all of a chart if it can be read so, and else the part that matters. @param {Frame} whole @param {Frame} part */
export function open(whole, part) {
  if (fitting(whole) >= LEGIBLE) fit(whole);
  else {
    centre(part, 0.8);
    /** @param {number} offset @param {number} room @param {number} length */
    const filling = (offset, room, length) => (length < room ? (room - length) / 2 : Math.min(0, Math.max(room - length, offset)));
    move(filling(x, graph.clientWidth, whole.width * scale), filling(y, graph.clientHeight, whole.height * scale));
  }
  aim = () => open(whole, part);
}

/** @param {Frame} frame */
export function reveal(frame) {
  const [left, top] = [x + frame.x * scale, y + frame.y * scale];
  const isInside = left >= 0 && top >= 0 && left + frame.width * scale <= graph.clientWidth && top + frame.height * scale <= graph.clientHeight;
  if (!isInside) centre(frame, scale);
}

/** @type {Map<number, { x: number, y: number }>} */
const pointers = new Map();

/** @param {MouseEvent} event */
function position(event) {
  const corner = graph.getBoundingClientRect();
  return { x: event.clientX - corner.x, y: event.clientY - corner.y };
}

graph.addEventListener("pointerdown", (event) => event.button === 0 && pointers.set(event.pointerId, position(event)));
addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
graph.addEventListener("pointermove", (event) => {
  const [was, now] = [pointers.get(event.pointerId), position(event)];
  if (!was || (!graph.hasPointerCapture(event.pointerId) && Math.hypot(now.x - was.x, now.y - was.y) < 4)) return;
  // From here on it is a drag, and its click goes to no state.
  graph.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, now);
  pan((now.x - was.x) / pointers.size, (now.y - was.y) / pointers.size);
  const other = [...pointers.values()].find((pointer) => pointer !== now);
  if (!other) return;
  const spread = Math.hypot(now.x - other.x, now.y - other.y) / (Math.hypot(was.x - other.x, was.y - other.y) || 1);
  zoom(spread, (now.x + other.x) / 2, (now.y + other.y) / 2);
});
graph.addEventListener("wheel", (event) => {
  event.preventDefault();
  const [at, unit] = [position(event), event.deltaMode ? 30 : 1];
  // A trackpad's pinch comes as a wheel with ctrl.
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(-Math.max(-25, Math.min(25, event.deltaY * unit)) / 100), at.x, at.y);
  else pan(-event.deltaX * unit, -event.deltaY * unit);
}, { passive: false });
new ResizeObserver(() => aim?.()).observe(graph);
