import streamlit as st

from prostate_demo.detection.evidence import LOGIT_LIMIT
from prostate_demo.detection.loss import LESION_WEIGHT
from prostate_demo.evaluation.model_card import detector, segmenter
from prostate_demo.ui import architecture, attention, shell
from prostate_demo.ui.charts import evidence, plotting
from prostate_demo.ui.state import catalog, stored_tables
from prostate_demo.ui.viewer import slice_viewer

TOPICS = ("Networks", "Evidence", "Attention", "Results", "Model card")
HUNG = "[Hung et al. 2024](https://arxiv.org/abs/2407.01146)"
PAN = "[Pan et al. 2019](https://arxiv.org/abs/1903.02500)"


def render_networks() -> None:
    plotting.load_figure_styles()
    st.markdown(
        "**U-Nets** read the scan. A U-Net shrinks an image to see its context (down the "
        "left), enlarges it again (up the right), and passes fine detail straight across."
    )
    st.html(architecture.format_pipeline_flow(models))
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("The segmenter outlines the gland")
        networks = models.segmenter.stage2
        st.markdown(architecture.format_segmenter_diagram(networks[0]), unsafe_allow_html=True)
        st.caption(f"{architecture.describe_segmenter(networks)} After {PAN}.")
    with right:
        st.subheader("The detector looks for cancer")
        if diagram := architecture.format_detector_diagram(models.detector):
            st.markdown(diagram, unsafe_allow_html=True)
        st.caption(
            f"{architecture.describe_detector(models.detector)} After {HUNG}. "
            "Sizes are slices, rows and columns."
        )
    shell.render_suggestion("follow the detector's arrows. Where can one slice affect another?")


def render_evidence() -> None:
    if not models.detector.settings.evidential:
        st.info("The running detector has a softmax output. This shows the paper's method instead.")
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("The network counts evidence")
        sliders = st.container(horizontal=True, gap="medium")
        lesion_evidence = sliders.slider("Evidence for cancer, $e_1$", 0.0, 30.0, 4.0, 0.5, "%.1f")
        background_evidence = sliders.slider("Evidence against, $e_0$", 0.0, 30.0, 1.0, 0.5, "%.1f")
        score, uncertainty = evidence.compute_opinion(background_evidence, lesion_evidence)
        st.markdown(
            f"The **score** $p$ and the **uncertainty** $u$ are here **{score:.2f}** and "
            f"**{uncertainty:.2f}**. The wider the curve, the less the network knows."
        )
        chart = evidence.plot_beta_density(background_evidence, lesion_evidence, height=220)
        plotting.draw_chart(chart, "belief")
        st.latex(r"S = e_0 + e_1 + 2 \qquad p = \frac{e_1 + 1}{S} \qquad u = \frac{2}{S}")
        st.caption(
            f"Equations 3 and 5 of {HUNG}. Evidence is $e_k = \\exp z_k$, where the network's "
            f"output $z_k$ is clamped to ±{LOGIT_LIMIT:g}. "
            "The score is not a probability of cancer."
            + " An ensemble averages its members' $p$ and $u$."
            * (len(models.detector.networks) > 1)
        )
    with right:
        st.subheader("The loss is the penalty that trains it")
        trained_gamma = float(architecture.get_detector_recipe(models).get("gamma", 2.5))
        sliders = st.container(horizontal=True, gap="medium")
        gamma = sliders.slider(
            r"Focus, $\gamma$", 0.0, max(5.0, trained_gamma), trained_gamma, 0.5, "%.1f"
        )
        beta = sliders.slider(r"Cancer weight, $\beta$", 1.0, 60.0, LESION_WEIGHT, 1.0, "%.0f")
        kl_weight = sliders.slider("KL weight, $s$", 0.0, 1.0, 1.0, 0.1, "%.1f")
        st.markdown(
            r"$\gamma$ discounts easy voxels, $\beta$ makes a cancer voxel count more, and "
            "$s$ penalizes evidence for the wrong class."
        )
        plotting.draw_chart(evidence.plot_loss(background_evidence, gamma, beta, kl_weight), "loss")
        st.latex(
            r"""\begin{aligned}
            L = {}& (1 - \lambda)^\gamma \, \beta \cdot 2 \left[ (1 - \lambda)^2
                + \frac{\lambda (1 - \lambda)}{S + 1} \right] \\
            & + s \, \mathrm{KL} \big( \mathrm{Dir}(\tilde\alpha) \,\|\, \mathrm{Dir}(1, 1) \big)
            \end{aligned}"""
        )
        st.caption(
            r"Equations 6 to 8, for two classes. On cancer $\lambda = p$; on normal tissue "
            r"$\lambda = 1 - p$ and $\beta = 1$. Here $\tilde\alpha$ is $e + 1$ with the true "
            "class's evidence taken out, as in Sensoy et al. 2018; the printed equation 8 "
            "leaves it in. "
            f"In training, $s$ rises from 0 to 1, and these weights had "
            rf"$\gamma = {trained_gamma:g}$."
        )
    shell.render_suggestion(
        "set both kinds of evidence to 0, then both to 30. The score is the same. What differs?"
    )


def render_attention() -> None:
    case = shell.render_case_picker()
    shell.require_diffusion(case, "the detector did not run, and has no attention to show")
    with st.container(), st.spinner("Running the network"):
        view = attention.get_attention_view(case)
    if view is None:
        st.info("The running detector has no cross-slice attention to show.")
        return
    has_local_pooling = case.models.detector.settings.attention == "glcsa"
    st.markdown(
        "**Attention** turns the network's features up or down. Scroll through the slices to see "
        "which places it favors: the upper half of its values is colored. "
        "It is not a map of cancer."
    )
    slice_viewer.show_viewer(
        "attention", case, view.panes, height="min(clamp(200px, 70vh - 330px, 480px), 30vw)"
    )
    left, middle, right = st.columns(3, gap="medium")
    with left:
        st.markdown("**Semantic:** which features matter on each slice.")
        plotting.draw_chart(view.semantic_chart, "semantic")
    with middle:
        st.markdown("**Slice:** one learned weight per slice of the input.")
        plotting.draw_chart(view.slice_chart, "slice_weights")
    with right:
        st.markdown("**Positional:** which places matter, drawn above.")
        st.latex(
            r"""\begin{aligned}
            F' &= F \odot \sigma \big( \textstyle\sum_P \mathrm{MLP}(P(F)) \big) \\
            F'' &= F' \odot \sigma \big( \mathrm{conv}_{7 \times 7} [Q(F')] \big) \\
            F'''_i &= w_i \, F''_i
            \end{aligned}"""
        )
        st.caption(
            f"Semantic, positional, then slice attention (section 3 of {HUNG}). $P$ takes the "
            "maximum and the mean over positions, and $Q$ over features, "
            + "within a slice and " * has_local_pooling
            + "across all slices. Shown: the top level"
            + " of the ensemble's first member" * (len(case.models.detector.networks) > 1)
            + "."
        )
    shell.render_suggestion("change the case. Which kind of attention keeps its shape, and why?")


def render_results() -> None:
    st.subheader("Does each part of the detector help?")
    st.markdown(
        "**Sensitivity** is the share of cancers found, here at a fixed number of false alarms "
        "per man. In brackets is its 95% interval."
    )
    if tables := stored_tables.load_detector_tables():
        st.markdown(detector.format_ablation_table(tables.cohort))
        if tables.cohort.differences:
            st.markdown(detector.format_difference_table({"all": tables.cohort}))
    else:
        stored_tables.explain_missing_table("detector results", "detector")
    st.markdown(detector.format_paper_ablation())
    st.subheader("Does disagreement between outlines reveal a bad one?")
    if segmenter_tables := stored_tables.load_segmenter_tables():
        st.markdown(segmenter.format_correlation_table(segmenter_tables))
    else:
        stored_tables.explain_missing_table("segmenter results", "segmenter")
    shell.render_suggestion("look for two rows whose intervals do not overlap. Are there any?")


with shell.render_heading("Where do the score and the uncertainty come from?"):
    st.title("How it works")
models = catalog.get_models()
topic = st.pills(
    "Topic",
    TOPICS,
    default=TOPICS[0],
    required=True,
    label_visibility="collapsed",
    key="topic",
    bind="query-params",
)
match topic:
    case "Networks":
        render_networks()
    case "Evidence":
        render_evidence()
    case "Attention":
        render_attention()
    case "Results":
        render_results()
    case _:
        st.markdown(stored_tables.load_model_card())
        shell.render_suggestion(
            "find one kind of patient or scanner that these weights have never seen."
        )
