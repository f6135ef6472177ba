// Panning and zooming, by mouse, touch and keys.

/** @import { Frame } from "./api.js" */
import { byId } from "./dom.js";

const [LEAST, MOST] = [0.02, 3];
const isTouch = matchMedia("(pointer: coarse), (max-width: 720px)");
/** At this scale a state is 44 pixels high. */
const CLOSE = 0.85;
/** Below this the names cannot be read. */
const LEGIBLE = 0.55;
const MARGIN = 20;

/** Not every browser gives an SVG element a client size. */
const [graph, stage] = [byId("graph"), byId("stage")];
let [x, y, scale] = [0, 0, 1];
/** How it was last aimed, which it does again in a resized window until the user moves it. @type {(() => void) | null} */
let aim = null;
let isFollowing = false;

/** @param {number} toX @param {number} toY */
function move(toX, toY, toScale = scale) {
  [x, y, scale, aim, isFollowing] = [toX, toY, toScale, null, false];
  byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

/** @param {number} across @param {number} down */
export const pan = (across, down) => move(x + across, y + down);

/** @param {number} factor */
export function zoom(factor, atX = stage.clientWidth / 2, atY = stage.clientHeight / 2) {
  const next = Math.min(MOST, Math.max(Math.min(LEAST, scale), scale * factor));
  move(atX - ((atX - x) * next) / scale, atY - ((atY - y) * next) / scale, next);
}

/** @param {Frame} frame */
const fitting = (frame) => Math.max(1e-4, Math.min(1.2, (stage.clientWidth - MARGIN) / frame.width, (stage.clientHeight - MARGIN) / frame.height));

/** @param {Frame} frame */
export function centre(frame, toScale = Math.max(scale, 0.9)) {
  const [middleX, middleY] = [frame.x + frame.width / 2, frame.y + frame.height / 2];
  move(stage.clientWidth / 2 - middleX * toScale, stage.clientHeight / 2 - middleY * toScale, toScale);
}

/** @param {Frame} whole */
export function fit(whole) {
  centre(whole, fitting(whole));
  aim = () => fit(whole);
}

/** Shows all of a chart if it can be read so, and else the part that matters. @param {Frame} whole @param {Frame} part */
export function open(whole, part) {
  if (fitting(whole) >= (isTouch.matches ? CLOSE : LEGIBLE)) fit(whole);
  else {
    centre(part, CLOSE);
    /** @param {number} offset @param {number} room @param {number} length */
    const filling = (offset, room, length) => (length < room ? (room - length) / 2 : Math.min(0, Math.max(room - length, offset)));
    move(filling(x, stage.clientWidth, whole.width * scale), filling(y, stage.clientHeight, whole.height * scale));
  }
  aim = () => open(whole, part);
  isFollowing = true;
}

/** Keeps the part that matters in view, until the user moves the chart. @param {Frame} whole @param {Frame} part */
export function follow(whole, part) {
  if (isFollowing) open(whole, part);
}

/** @param {Frame} frame */
export function reveal(frame) {
  const [left, top] = [x + frame.x * scale, y + frame.y * scale];
  const isInside = left >= 0 && top >= 0 && left + frame.width * scale <= stage.clientWidth && top + frame.height * scale <= stage.clientHeight;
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
new ResizeObserver(() => aim?.()).observe(stage);
