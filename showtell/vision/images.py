"""The one image loader: any photo to the upright RGB picture that a person sees."""

from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from showtell.errors import PhotoError

pillow_heif.register_heif_opener()

ImageSource = str | Path | Image.Image

PHOTO_ENDINGS = frozenset(
    f".{ending}"
    for ending in [
        "jpg",
        "jpeg",
        "jpe",
        "jfif",
        "png",
        "webp",
        "avif",
        "heic",
        "heif",
        "hif",
        "bmp",
        "gif",
        "tif",
        "tiff",
        "ppm",
        "pgm",
    ]
)


def load_image(source: ImageSource, at_least: int) -> Image.Image:
    """The photo as RGB. A large JPEG is decoded at a reduced size of `at_least` pixels a side or more."""
    if isinstance(source, Image.Image):
        return _to_rgb(ImageOps.exif_transpose(source))
    try:
        with Image.open(source) as image:
            image.draft(None, (at_least, at_least))
            return _to_rgb(ImageOps.exif_transpose(image))
    except FileNotFoundError as error:
        raise PhotoError(f"There is no photo at {source}. Check the path.") from error
    except UnidentifiedImageError as error:
        raise PhotoError(f"{source} is not a photo in a known format. Save it as JPEG or PNG.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise PhotoError(f"{source} cannot be read ({error}). Replace it with a whole copy.") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
