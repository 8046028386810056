"""The Jinja environment of the HTML reports. It escapes every value."""

import base64

import jinja2

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("prostate_demo.export"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def load_template(name: str) -> jinja2.Template:
    """Return a file of `export/templates`, which is compiled at its first use."""
    return _ENVIRONMENT.get_template(name)


def render_template(name: str, /, **context: object) -> str:
    """Render a file of `export/templates`."""
    return load_template(name).render(context)


def encode_data_url(content: bytes, media_type: str) -> str:
    """Return `content` as a URL that keeps a page self-contained."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
