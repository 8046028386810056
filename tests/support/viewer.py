"""Browser helpers for the slice viewer."""

from tests.support.browser import (
    REFERENCE,
    find_color,
    read_pixels,
    to_page_point,
    wait_for_frames,
    wait_for_idle,
)

# Records the text of the latest frame on each canvas, with its position.
_RECORD_LABELS = """() => {
  const { fillRect, fillText } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.fillRect = function (...parameters) {
    this.canvas.labels = {};
    fillRect.apply(this, parameters);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    (this.canvas.labels ??= {})[text] = [x, y];
    fillText.call(this, text, x, y);
  };
}"""


def record_labels(page):
    page.evaluate(_RECORD_LABELS)


def read_labels(page, pane=0):
    """Return {text: [x, y]} for a pane that was redrawn after `record_labels`."""
    wait_for_frames(page)
    return page.locator(".panes canvas").nth(pane).evaluate("canvas => canvas.labels")


def get_slice_slider(page):
    return page.get_by_role("slider", name="Slice")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    wait_for_frames(page)  # the viewer applies a change, and may replace its panes, on a frame


def click_image(page, *positions):
    """Click each (x, y), from 0 to 1, on the first pane, and then wait for the server."""
    for position in positions:
        page.mouse.click(*to_page_point(page, *position))
    wait_for_idle(page)


def drag_image(page, start, end, **options):
    page.mouse.move(*to_page_point(page, *start))
    page.mouse.down(**options)
    page.mouse.move(*to_page_point(page, *end), steps=3)
    page.mouse.up(**options)


def count_pixels(page, color, pane=0):
    return len(find_color(read_pixels(page, pane), color))


def go_to_cancer(page, phantom):
    """Show the slice with most of the reference cancer, and return the cancer's (x, y) on it."""
    get_slice_slider(page).fill(str(phantom[1].lesions.mask.sum(axis=(1, 2)).argmax()))
    outline = find_color(read_pixels(page, 1), REFERENCE)
    return (outline.min(axis=0) + outline.max(axis=0)) / 2
