//! Which images a model can be shown.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use md2_actions_plugin::media::Image;

/// The largest image. It is 5 MiB in base64, which all the vendors accept.
pub(crate) const MAX_BYTES: u64 = 15 << 18;

/// Anthropic refuses a whole request for one image with a longer side, however small its file.
const MAX_PIXELS: usize = 8000;

/// An image's media type, from its first bytes. A file name or a declared type may be wrong, and
/// Anthropic refuses an image with the wrong type.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// The image, or why a model cannot be shown it.
pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Image, &'static str> {
    let media_type = media_type(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err("it is larger than the limit of 3.75 MiB for an image");
    }
    // The library takes any bytes at that place for a PNG's size.
    let has_size = media_type != "image/png" || bytes.get(12..16) == Some(b"IHDR");
    if has_size
        && imagesize::blob_size(bytes).is_ok_and(|size| size.width.max(size.height) > MAX_PIXELS)
    {
        return Err("it has a side longer than the limit of 8,000 pixels");
    }
    Ok(Image::new(media_type, BASE64_STANDARD.encode(bytes)))
}

/// Like `from_bytes`, for base64 that may be broken into lines and may lack its padding.
pub(crate) fn from_base64(text: &str) -> Result<Image, &'static str> {
    let digits = text.replace(['\r', '\n', '='], "");
    let bytes = BASE64_STANDARD_NO_PAD.decode(digits);
    from_bytes(&bytes.map_err(|_| "it is not valid base64")?)
}

/// What stands for an image in a tool's text.
pub(crate) fn caption(image: &Image) -> String {
    format!("[an image ({}), attached]", image.media_type)
}
