"""The edits that the image benchmark plants, each with random parameters."""

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps


def resize_image(image, rng):
    scale = rng.uniform(0.35, 0.8)
    size = (224, 224) if rng.random() < 0.3 else [max(8, int(side * scale)) for side in image.size]
    return image.resize(size, Image.Resampling.BILINEAR)


def crop_image(image, rng):
    """Remove 10 to 25% of the width and of the height, at a random offset."""
    share = rng.uniform(0.1, 0.25)
    left, top = rng.uniform(0, share, 2) * image.size
    return image.crop(
        (left, top, left + image.width * (1 - share), top + image.height * (1 - share))
    )


def rotate_image(image, rng):
    angle = rng.uniform(3, 15) * rng.choice([-1, 1])
    return image.rotate(angle, Image.Resampling.BILINEAR, expand=rng.random() < 0.5)


def recolour_image(image, rng):
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(0.6, 1.4))
    hue, *others = image.convert("HSV").split()
    shift = int(rng.integers(-25, 26))
    image = Image.merge("HSV", (hue.point(lambda value: (value + shift) % 256), *others))
    return image.convert("RGB").convert("L" if rng.random() < 0.2 else "RGB")


def add_watermark(image, rng):
    """Draw large translucent text, on an opaque bar in a third of the images."""
    overlay = Image.new("RGBA", image.size)
    draw, height = ImageDraw.Draw(overlay), image.height * rng.uniform(0.07, 0.15)
    left, top = rng.uniform(0, (0.4, 0.85)) * image.size
    if rng.random() < 1 / 3:
        draw.rectangle((0, top, image.width, top + height), fill="black")
    font, alpha = ImageFont.load_default(height), int(rng.integers(128, 256))
    draw.text((left, top), "(c) stock photo", (255, 255, 255, alpha), font)
    return Image.alpha_composite(image.convert("RGBA"), overlay).convert("RGB")


def add_border(image, rng):
    x, y = (rng.uniform(0.03, 0.15) * side for side in image.size)
    border = (int(x) * (rng.random() < 0.7), int(y))
    return ImageOps.expand(image, border, str(rng.choice(["black", "white", "navy", "grey"])))


EDITS = {
    "re-encode": lambda image, rng: image,
    "resize": resize_image,
    "flip": lambda image, rng: image.transpose(int(rng.integers(0, 2))),
    "quarter turn": lambda image, rng: image.transpose(int(rng.integers(2, 5))),
    "crop": crop_image,
    "rotate": rotate_image,
    "colour": recolour_image,
    "watermark": add_watermark,
    "border": add_border,
}


def save_edited_copy(source, destination, kind, rng):
    with Image.open(source) as image:
        quality = int(rng.integers(15, 60)) if kind == "re-encode" else 85
        EDITS[kind](image.convert("RGB"), rng).save(destination, "JPEG", quality=quality)
