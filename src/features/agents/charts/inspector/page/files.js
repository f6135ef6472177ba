// Artifacts, and what a failed script printed.

/** @import { Artifact, ArtifactRow, Stream, View } from "./api.js" */
import { request } from "./api.js";
import { html } from "./dom.js";
import { data, facts, fold, hint } from "./parts.js";
import { linkTo } from "./place.js";

const PREVIEW = 256 << 10;
const LAST_PRINTED = 20_000;

/** By their addresses, whose content never changes. @type {Map<string, string>} */
const texts = new Map();

/** @param {string} url */
async function read(url) {
  const text = texts.get(url) ?? (await request(url));
  texts.set(url, text);
  return text;
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${power ? (bytes / 1024 ** power).toFixed(1) : bytes} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {string} href */
const download = (href) => html("a.button", { href, download: true }, "Download");

/** @param {View} view @param {Artifact | ArtifactRow} pin @param {string} place */
export function artifact(view, pin, place) {
  const key = `${view.key} artifact ${place} ${pin.name} ${pin.hash}`;
  const row = "instance" in pin ? pin : null;
  const origin = row && html("span.gist", {}, [`visit ${row.visit}`, row.instance, row.itemName].filter(Boolean).join(" · "));
  return fold(key, [html("span.lines", {}, html("span.path", {}, pin.path), origin), html("small", {}, size(pin.size))], async () => {
    const text = await read(view.address(["artifacts", pin.hash], { limit: PREVIEW }));
    return [
      facts({
        Name: pin.name,
        From: row && html("a.path", { href: linkTo(row.instance, row.seqId) }, `${row.instance}, visit ${row.visit}`),
        "SHA-256": html("code", {}, pin.hash),
      }),
      text.includes("\0") ? hint("It is not text.") : data(`${key} text`, text),
      pin.size > PREVIEW && hint(`These are its first ${size(PREVIEW)}.`),
      download(view.address(["artifacts", pin.hash], { download: pin.path })),
    ];
  });
}

/** The end is what matters, so the box starts there. @param {View} view @param {number} seqId @param {Stream} stream */
export function printed(view, seqId, { name, size: bytes }) {
  return fold(`${view.key} output ${seqId} ${name}`, [html("span.path", {}, name), html("small", {}, size(bytes))], async () => {
    const text = (await read(view.address(["output", seqId, name]))).trimEnd();
    return [
      html("pre.data.tail", { tabindex: 0 }, html("span", {}, text.slice(-LAST_PRINTED))),
      text.length > LAST_PRINTED && hint("This is its end."),
      download(view.address(["output", seqId, name], { download: `${name}.txt` })),
    ];
  });
}
