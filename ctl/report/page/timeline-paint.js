// Painting the timeline: an axis and lanes, with their titles in a gutter on the left.

import { data } from "page/data.js";
import { moment, shorten } from "page/format.js";
import { position } from "page/lanes.js";
import { SANS, colour } from "page/scrolling-canvas.js";
import { marks } from "page/tracks.js";

/** @typedef {import("page/lanes.js").Lane} Lane */
/** @typedef {import("page/lanes.js").Plot} Plot */
/** @typedef {import("page/tracks.js").Range} Range */

export const GUTTER = 176;
export const AXIS = 44;

const MARK_ROW = 33;
const INSET = 3;
const TICK_SPACING = 90;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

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
function inside({ context, width, height }, top, paint) {
  context.save();
  context.translate(GUTTER, top);
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  paint();
  context.restore();
}

/** @param {Plot} plot */
export function paintAxis(plot) {
  const { context, range, width } = plot;
  const step = roundStep(((range.to - range.from) * TICK_SPACING) / width);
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
  const { context, width } = plot;
  const own = { ...plot, height: lane.height - 2 * INSET };
  let remark = lane.remark;
  context.fillStyle = colour(current ? "accent-soft" : "card");
  context.fillRect(0, top, GUTTER + width, lane.height);
  context.font = `12px ${SANS}`;
  inside(own, top + INSET, () => (remark = lane.paint(own) ?? remark));
  const twoLines = lane.height > 40;
  const y = top + (twoLines ? 16 : lane.height / 2);
  context.fillStyle = colour("text");
  context.font = `${lane.thread ? 400 : 600} 12px ${SANS}`;
  context.fillText(shorten(lane.title, 16), 4, y, GUTTER - 64);
  context.fillStyle = colour("muted");
  context.font = `11px ${SANS}`;
  context.textAlign = twoLines ? "left" : "right";
  context.fillText(remark ?? "", twoLines ? 4 : GUTTER - 10, twoLines ? y + 17 : y);
  context.textAlign = "left";
  context.fillStyle = colour("line");
  if (!lane.thread) context.fillRect(0, top + lane.height - 1, GUTTER + width, 1);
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
