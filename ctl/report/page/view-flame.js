import { directionChoice, metricChoice, searchBox } from "page/controls.js";
import { analysisOf } from "page/data.js";
import { box, card, noteList, nothing } from "page/dom.js";
import { costFigures, objectColours } from "page/flame-styles.js";
import { Flame } from "page/flame.js";
import { amount, percent } from "page/format.js";
import { rootFrame } from "page/frames.js";
import { matchedCost, selfCosts, treeOf } from "page/stacks.js";
import { pickedMetric, state } from "page/state.js";

export function flameView() {
  const metric = pickedMetric();
  const tree = treeOf(metric);
  const self = selfCosts(metric, state.phase);
  const root = rootFrame(tree, [self], state.direction);
  const [total] = root.values;
  const { paint, legend } = objectColours(tree, self);
  const title = `Flame graph of ${metric.name}`;
  const flame = new Flame(root, { label: title, paint, figures: costFigures(metric, root) });
  const search = searchBox(
    (matches) => {
      flame.highlight(matches);
      if (!matches) return "";
      const cost = matchedCost(tree, self, matches);
      return `${amount(cost, metric.unit)} (${percent(cost, total)}) in matching stacks`;
    },
    () => flame.nextMatch(),
  );
  return [
    box("toolbar", ...metricChoice(metric), directionChoice(), search),
    card(
      "flame",
      metric.profile.approximate ? `${title} (approximate)` : title,
      legend,
      total ? flame.element : nothing(`There is no ${metric.name} here.`),
    ),
    noteList(analysisOf(metric, state.phase).notes),
  ];
}
