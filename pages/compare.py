import streamlit as st

from prostate_demo.errors import CaseError
from prostate_demo.evaluation.detector_agreement import MATCH_DISTANCE_MM, match_sites
from prostate_demo.evaluation.predictions import PREDICTION_SUFFIXES
from prostate_demo.imaging.case import ROLE_NAMES
from prostate_demo.ui import comparison, shell
from prostate_demo.ui.state import predictions
from prostate_demo.ui.viewer import slice_viewer
from prostate_demo.ui.viewer.state import Point

MAX_MODELS = len(comparison.MODEL_LETTERS)
DEFAULT_MODELS = ["detector", "baseline"]
MAX_SITES = 12
MAX_UPLOAD_MB = 200

with shell.render_heading("Where do two models agree, and where do they differ?"):
    st.title("Compare")
case = shell.render_case_picker()
shell.require_diffusion(case, "no detector has a result to compare")
state = st.session_state
uploader_key = f"prediction-{case.key}-{state.get('prediction_uploads', 0)}"


def read_upload() -> None:
    """Runs before the rerun, for the case that was on screen when the files were chosen."""
    state["prediction_uploads"] = state.get("prediction_uploads", 0) + 1  # a new, empty uploader
    try:
        predictions.store_prediction(case, state[uploader_key])
    except CaseError as error:
        state["prediction_error"] = (case.key, str(error))
        return
    state.pop("prediction_error", None)
    state.pop("compare_case", None)


def select_site(point: Point) -> None:
    state["compare_target"] = (case.key, point, state.get("compare_target", (0, 0, 0))[2] + 1)


upload = predictions.get_prediction(case)
options = comparison.list_models(case, upload)
# Select the visitor's prediction after its upload, and on coming back from another case.
if state.get("compare_case") != case.key and comparison.UPLOADED in options:
    others = [name for name in state.get("models", DEFAULT_MODELS) if name in options[:-1]]
    state["models"] = [*others[: MAX_MODELS - 1], comparison.UPLOADED]
state["compare_case"] = case.key
models_column, tools_column = st.columns([1.8, 1], vertical_alignment="bottom")
with models_column:
    names = st.multiselect(
        "Choose two or three models",
        options,
        default=DEFAULT_MODELS,
        max_selections=MAX_MODELS,
        wrap=True,
        format_func=comparison.get_display_name,
        key="models",
        bind="query-params",
    )
with tools_column, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    role = st.segmented_control(
        "Image",
        list(case.layers.images),
        default="t2",
        required=True,
        format_func=ROLE_NAMES.__getitem__,
        label_visibility="collapsed",
        key="image",
        bind="query-params",
    )
    with st.popover("Add a prediction", key=f"{uploader_key}-popover"):
        st.file_uploader(
            "A lesion map (0 to 1), a gland mask, or both, for this case. Only you can see it.",
            [*PREDICTION_SUFFIXES, ".raw", ".zraw"],
            accept_multiple_files=True,
            max_upload_size=MAX_UPLOAD_MB,
            key=uploader_key,
            on_change=read_upload,
        )

with st.container():
    error_case_key, message = state.get("prediction_error", (None, ""))
    if error_case_key == case.key:
        st.error(shell.escape_markdown(message))
    if upload:
        with st.container(horizontal=True, vertical_alignment="center"):
            filenames = shell.escape_markdown(upload.filenames)
            st.markdown(
                f"**Your prediction:** {filenames}. {comparison.describe_gland(case, upload)}"
            )
            st.button("Remove it", on_click=predictions.remove_prediction, args=(case,))
    if len(names) < 2:
        st.info(f"Choose {'one more model' if names else 'two models'} to see where they differ.")
    if not names:
        st.stop()
    with st.spinner("Running the models"):
        detections = comparison.get_detections(case, names, upload)
    pairs = comparison.list_pairs(names)
    pair_label = next(iter(pairs), "")
    if len(pairs) > 1:
        pair_label = st.segmented_control(
            "Difference",
            list(pairs),
            default=pair_label,
            required=True,
            label_visibility="collapsed",
            key="difference",
            bind="query-params",
        )

target_case_key, target, request_id = state.get("compare_target", (None, None, 0))
slice_viewer.show_viewer(
    "compare",
    case,
    comparison.build_panes(case, detections, role, pairs.get(pair_label), upload),
    go_to=target if target_case_key == case.key else None,
    go_to_id=request_id,
    height=f"min(clamp(220px, 100vh - 500px, 560px), {100 // (len(names) + 1)}vw)",
)

if sites := match_sites(detections):
    st.markdown(comparison.format_site_table(case, detections, sites[:MAX_SITES]))
    if len(sites) > MAX_SITES:
        st.markdown(f"These are the first {MAX_SITES} of {len(sites)} sites.")
    with st.container(horizontal=True):
        for index, site in enumerate(sites[:MAX_SITES]):
            st.button(
                comparison.describe_site(case, site),
                icon=":material/my_location:",
                key=f"site_{index}",
                on_click=select_site,
                args=(comparison.locate_site(case, site),),
            )
else:
    st.markdown("None of these models marks anything on this case.")
st.caption(
    "Each model has its own scale of score and marks what passes its own threshold, so compare "
    f"their marks before their scores. A **site** gathers peaks within {MATCH_DISTANCE_MM:g} mm of "
    "each other. One case does not show which model is better."
)
shell.render_suggestion("find a site that only one model marks. Is it bright on high-b?")
