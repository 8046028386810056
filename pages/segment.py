import streamlit as st

from prostate_demo.segmentation.passes import SAMPLING_METHODS
from prostate_demo.segmentation.quality import Smoothing
from prostate_demo.ui import shell
from prostate_demo.ui.charts import plotting
from prostate_demo.ui.charts.gland import plot_slice_quality
from prostate_demo.ui.stages import get_stages
from prostate_demo.ui.viewer import slice_viewer

PANE_HEIGHT = "min(clamp(200px, 70vh - 330px, 480px), 26vw)"
METHOD_NAMES = {"variable-input": "The crop", "dropout": "The network (dropout)"}

with shell.render_heading("How is the gland outlined, and which slices are likely to be wrong?"):
    st.title("Segment")
case = shell.render_case_picker(original=True)
main, side = st.columns([3.3, 1], gap="medium")
instruction, viewer, charts = (main.container() for _ in range(3))
surface = side.container()

with side, st.container(key="side"):
    method = st.segmented_control(
        "What differs between the 20 outlines",
        SAMPLING_METHODS,
        default="variable-input",
        required=True,
        format_func=METHOD_NAMES.__getitem__,
        key="passes",
        bind="query-params",
    )
    with instruction, st.spinner("Outlining 20 times"):
        stages = get_stages(case, method)
    smoothing = Smoothing()
    if stages.segmentation.predicted_dice is None:
        st.caption("These weights predict no errors, so no slice is smoothed.")
    else:
        smoothing = Smoothing(
            st.slider(
                "Smooth where the predicted error is over (mm)",
                0.0,
                16.0,
                smoothing.above_hd_mm,
                0.5,
                "%.1f",
            ),
            st.slider(
                "Smoothing width, sigma (mm)", 0.625, 6.25, smoothing.sigma_mm, 0.625, "%.1f"
            ),
        )
    smoothed = stages.get_smoothing_result(smoothing)
    summary = f"Slices smoothed: **{smoothed.slice_count}**."
    if stages.true_dice is not None:
        summary += (
            f" True Dice: **{stages.true_dice:.3f}** before, **{smoothed.true_dice:.3f}** after."
        )
    st.markdown(summary)

instruction.markdown(
    "The gland is outlined 20 times. Where the 20 disagree, beware: "
    f"**slice {stages.worst_slice_number}** is the least trusted. Drag through the slices, or "
    "click a chart."
)
with viewer:
    slice_viewer.show_viewer(
        "stages", case, smoothed.panes, start=stages.worst_slice_mm, height=PANE_HEIGHT
    )

with charts:
    slice_charts = plot_slice_quality(
        stages.segmentation,
        stages.scored_slices,
        case.analysis.case.layout.slice_numbers,
        smoothing.above_hd_mm,
    )
    for column, key in zip(st.columns(len(slice_charts)), slice_charts, strict=True):
        with column:
            plotting.draw_chart(slice_charts[key], key)
    st.caption(
        "**Dice** is overlap with the true outline, from 0 (none) to 1 (the same). "
        "**Worst error** is the Hausdorff distance between the two. Both are predicted from the "
        "20 outlines: **mean probability** is how sure they are, **spread** is how much they "
        "differ, and **pairwise Dice** is how well they overlap each other."
    )

with surface:
    st.plotly_chart(stages.surface, key="surface", config={"displayModeBar": False})
    st.caption("The gland from the front. Drag to turn it. The 20 differ most where it is yellow.")

shell.render_suggestion(
    "compare the lowest and the highest predicted Dice. Which is at the apex or the base?"
)
