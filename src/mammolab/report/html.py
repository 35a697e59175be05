"""Templates, and images inside a page."""

import base64
import io

import jinja2
import numpy as np
from PIL import Image

_LONGEST_SIDE = 256


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mammolab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(svg_uri=_svg_uri, picture_uri=_picture_uri)
    return environment.get_template(template).render(values)


def _svg_uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _picture_uri(pixels: np.ndarray) -> str:
    image, file = Image.fromarray(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
