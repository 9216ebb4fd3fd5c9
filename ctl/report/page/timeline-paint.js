// Painting the timeline: an axis and lanes, with their titles in a gutter on the left.

import { data } from "page/data.js";
import { moment, shorten } from "page/format.js";
import { position } from "page/lanes.js";
import { SANS, colour } from "page/scrolling-canvas.js";
import { marks } from "page/tracks.js";

/** @typedef {import("page/lanes.js").Lane} Lane */
/** @typedef {import("page/lanes.js").Plot} Plot */
/** @typedef {import("page/tracks.js").Range} Range */

export const AXIS = 44;

const WIDE_GUTTER = 176;
const NARROW_GUTTER = 92;
const MARK_ROW = 33;
const INSET = 3;
const TICK_SPACING = 90;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/** The room for the lanes' titles. @param {number} width the whole canvas's */
export function gutterFor(width) {
  return width < 600 ? NARROW_GUTTER : WIDE_GUTTER;
}

/** A round step of at least so many nanoseconds. @param {number} least */
function roundStep(least) {
  if (least > 10e9)
    return (
      1e9 * (CLOCK_STEPS.find((step) => step * 1e9 >= least) ?? 86400 * Math.ceil(least / 86400e9))
    );
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** Paints within the plot's part of a band. @param {Plot} plot @param {number} top @param {() => void} paint */
function inside({ context, gutter, width, height }, top, paint) {
  context.save();
  context.translate(gutter, top);
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  paint();
  context.restore();
}

/** @param {Plot} plot */
export function paintAxis(plot) {
  const { context, range, width } = plot;
  const step = roundStep(((range.to - range.from) * Math.min(TICK_SPACING, width / 5)) / width);
  context.font = `11px ${SANS}`;
  inside(plot, 0, () => {
    for (let tick = Math.floor(range.from / step); tick * step < range.to; tick++) {
      const x = Math.round(position(plot, tick * step));
      const label = moment(tick * step, step);
      context.fillStyle = colour("line");
      context.fillRect(x, 4, 1, AXIS - 4);
      context.fillStyle = colour("muted");
      if (x > -5 && x + 5 + context.measureText(label).width < width)
        context.fillText(label, x + 5, 11);
    }
  });
}

/** @param {Plot} plot @param {Lane} lane @param {number} top @param {boolean} current */
export function paintLane(plot, lane, top, current) {
  const { context, gutter, width } = plot;
  const own = { ...plot, height: lane.height - 2 * INSET };
  let remark = lane.remark;
  context.fillStyle = colour(current ? "accent-soft" : "card");
  context.fillRect(0, top, gutter + width, lane.height);
  context.font = `12px ${SANS}`;
  inside(own, top + INSET, () => (remark = lane.paint(own) ?? remark));
  const twoLines = lane.height > 40;
  const y = top + (twoLines ? 16 : lane.height / 2);
  context.fillStyle = colour("text");
  context.font = `${lane.thread && lane.inProcess !== "first" ? 400 : 600} 12px ${SANS}`;
  const x = lane.inProcess === "further" ? 14 : 4;
  const hasRemark = twoLines || gutter === WIDE_GUTTER;
  const room = gutter - x - (hasRemark && !twoLines ? 72 : 4);
  context.fillText(shorten(lane.title, Math.ceil(room / 6.5)), x, y, room);
  context.fillStyle = colour("muted");
  context.font = `11px ${SANS}`;
  context.textAlign = twoLines ? "left" : "right";
  if (hasRemark)
    context.fillText(remark ?? "", twoLines ? 4 : gutter - 10, twoLines ? y + 17 : y, gutter - 8);
  context.textAlign = "left";
  context.fillStyle = colour("line");
  if (lane.inProcess === "first") context.fillRect(0, top, gutter + width, 1);
  if (!lane.thread) context.fillRect(0, top + lane.height - 1, gutter + width, 1);
}

/** Lines for the ends of phases, and flags for marks. @param {Plot} plot */
export function paintMoments(plot) {
  const { context, range, height } = plot;
  context.font = `11px ${SANS}`;
  inside(plot, 0, () => {
    context.fillStyle = colour("card");
    if (data.phases.length < plot.width / 8)
      for (const { end } of data.phases) context.fillRect(position(plot, end) - 2, AXIS, 2, height);
    const shown = marks.filter(({ time }) => time >= range.from && time <= range.to);
    shown.sort((a, b) => a.time - b.time);
    context.fillStyle = colour("text");
    shown.forEach(({ time, label }, i) => {
      const x = Math.round(position(plot, time));
      const room = (shown[i + 1] ? position(plot, shown[i + 1].time) : plot.width) - x - 14;
      context.fill(new Path2D(`M${x - 4} ${MARK_ROW - 4}h9l-4.5 8z`));
      const fits = context.measureText(label).width <= room;
      if (fits || room > 20)
        context.fillText(
          fits ? label : shorten(label, Math.floor(room / 6.5)),
          x + 9,
          MARK_ROW,
          room,
        );
      context.globalAlpha = 0.35;
      context.fillRect(x, MARK_ROW, 1, height);
      context.globalAlpha = 1;
    });
  });
}

/** @param {Plot} plot @param {Range} band */
export function paintBand(plot, band) {
  const { context, height } = plot;
  const left = position(plot, band.from);
  const width = Math.max(1, position(plot, band.to) - left);
  inside(plot, 0, () => {
    context.fillStyle = colour("text");
    context.globalAlpha = 0.1;
    context.fillRect(left, AXIS, width, height);
    context.globalAlpha = 0.6;
    context.fillRect(left, AXIS, 1, height);
    context.fillRect(left + width - 1, AXIS, 1, height);
  });
}
