"""Decoding of image files at reduced scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from heldout.tables.engines.base import Array

THUMBNAIL_SIZE = 40
MAX_PIXELS = 80_000_000

# Raster formats only: Pillow opens EPS by running Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
_MAX_WORKING_SIZE = 128
_BORDER_TOLERANCE = 6
_MIN_FRAME_FILL = 0.6
_MIN_CORNER_FILL = 0.5


class UnreadableImageError(Exception):
    """An image cannot be decoded. The message is the reason."""


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Open `source` lazily. Decoding errors in the block become `UnreadableImageError`."""
    content = source if isinstance(source, bytes) else _read_file(source)
    limit_reason = f"more than {MAX_PIXELS:,} pixels"
    try:
        with Image.open(BytesIO(content), formats=_get_formats(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableImageError(limit_reason)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImageError(limit_reason) from error
    except UnidentifiedImageError as error:
        raise UnreadableImageError("not a supported image format") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise UnreadableImageError("truncated or corrupt") from error


def decode_thumbnail(source: Path | bytes) -> tuple[Array, float]:
    """Return a square greyscale thumbnail without its frame, and the original aspect ratio."""
    with open_image(source) as image:
        image.draft("L", (THUMBNAIL_SIZE, THUMBNAIL_SIZE))
        grey = _convert_to_8_bits(image, "L")
        if (factor := min(grey.size) // _MAX_WORKING_SIZE) > 1:
            grey = grey.reduce(factor)
        left, top, right, bottom = box = _find_content_box(np.asarray(grey))
        thumbnail = grey.resize((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BICUBIC, box)
    return np.asarray(thumbnail), (right - left) / (bottom - top)


def encode_preview(source: Path | bytes, max_size: int) -> bytes:
    """Return a colour JPEG of at most `max_size` pixels a side, without metadata."""
    with open_image(source) as image:
        image.draft("RGB", (max_size, max_size))
        preview = _convert_to_8_bits(ImageOps.exif_transpose(image), "RGB")
        preview.thumbnail((max_size, max_size))
        preview.info.clear()
        preview.save(output := BytesIO(), "JPEG", quality=70, optimize=True)
    return output.getvalue()


def _read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UnreadableImageError("no such file")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(str(error.strerror).lower()) from error


def _get_formats(content: bytes) -> list[str]:
    if content.startswith((b"\xff\xd8", b"\x89PNG")):
        return ["JPEG", "PNG"]  # Importing the other plugins takes longer than 50 images.
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _convert_to_8_bits(image: Image.Image, mode: str) -> Image.Image:
    """Rescale 16-bit and float pixels, which Pillow would clip, and flatten transparency."""
    if image.mode[0] in "IF":
        pixels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        pixels = (pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))
        image = Image.fromarray(pixels.astype(np.uint8))
    elif image.has_transparency_data:
        background = Image.new("RGBA", image.size, (128, 128, 128))
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image.convert(mode)


def _find_content_box(pixels: Array) -> tuple[int, int, int, int]:
    """Return the box inside a frame, or a pair of bars, of one grey level.

    The background of an object is no frame: compression noise would move its box.
    """
    (height, width), level = pixels.shape, int(pixels[0, 0])
    whole = 0, 0, width, height
    if abs(level - int(pixels[-1, -1])) > _BORDER_TOLERANCE:
        return whole
    is_content: Array = np.abs(pixels.astype(np.int16) - level) > _BORDER_TOLERANCE
    (top, bottom), (left, right) = (_find_span(is_content.max(axis=axis)) for axis in (1, 0))
    inner = is_content[top:bottom, left:right]
    if inner.size < pixels.size / 4 or inner.mean() < _MIN_FRAME_FILL:
        return whole
    outer_rows, outer_columns = (np.arange(-(size // 6) - 1, size // 6 + 1) for size in inner.shape)
    has_corners = inner[np.ix_(outer_rows, outer_columns)].mean() >= _MIN_CORNER_FILL
    return (left, top, right, bottom) if has_corners else whole


def _find_span(is_content: Array) -> tuple[int, int]:
    """Return the range of the content lines if both ends have a margin, else of all lines."""
    if is_content[0] or is_content[-1]:
        return 0, len(is_content)
    return int(is_content.argmax()), len(is_content) - int(is_content[::-1].argmax())
