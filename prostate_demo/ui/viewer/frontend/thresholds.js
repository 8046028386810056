// The threshold sliders alone. They drive a chart on the server, so a drag reports as it goes.
import { combineControls } from "./dom.js";
import { createThresholdSliders } from "./sliders.js";
import { isReportStale, sharedView } from "./view.js";

const REPORT_INTERVAL_MS = 200;

export default function ({ data, parentElement, setStateValue }) {
  let timer = null;
  function sendReport() {
    clearTimeout(timer);
    timer = null;
    setStateValue("reader", { score: sharedView.score, uncertainty: sharedView.uncertainty });
  }
  function handleInput() {
    control.refresh();
    timer ??= setTimeout(sendReport, REPORT_INTERVAL_MS);
  }
  const sliders = createThresholdSliders(() => data, handleInput, sendReport);
  const control = combineControls("sliders stacked", ...sliders);
  const previous = parentElement.querySelector(".sliders");
  const signature = JSON.stringify([data.defaults, data.min_score]);
  if (previous?.dataset.signature === signature) return;
  previous?.remove();
  control.node.dataset.signature = signature;
  parentElement.append(control.node);
  control.refresh();
  if (isReportStale(sharedView, data)) sendReport();
}
