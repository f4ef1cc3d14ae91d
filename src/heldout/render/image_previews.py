"""Inline image previews. A stored report's preview is user input, so it is validated."""

from base64 import b64decode, b64encode

from markupsafe import Markup

from heldout.core.evidence import ImageExample

_MAX_PREVIEW_BYTES = 12_000
_JPEG_SIGNATURE = b"\xff\xd8\xff"


def describe_image(image: ImageExample) -> str:
    """Return its path, row and label, as in "cats/3.jpg (row 4, cat)"."""
    row = image.row if " " in image.row else f"row {image.row}"
    details = row if image.label is None else f"{row}, {image.label}"
    return f"{image.path or 'image'} ({details})"


def build_data_url(jpeg_base64: str | None) -> Markup | None:
    """Return a data URL, or None unless `jpeg_base64` is a small JPEG in strict Base64."""
    try:
        content = b64decode(jpeg_base64 or "", validate=True)
    except ValueError:
        return None
    if len(content) > _MAX_PREVIEW_BYTES or not content.startswith(_JPEG_SIGNATURE):
        return None
    return Markup(f"data:image/jpeg;base64,{b64encode(content).decode()}")
