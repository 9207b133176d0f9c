//! Pictures scaled and turned upright for a language model.
//!
//! Every picture is decoded and encoded again. So a provider gets only PNG and JPEG that are known to be whole, and
//! no metadata, such as where a photo was taken.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
    imageops,
    metadata::Orientation,
};

/// The longest side of a picture that is shown, in pixels.
const MAX_SIDE: f64 = 1568.0;
/// The most pixels of a picture that is shown. At 750 pixels a token, they are 1,600 tokens.
const MAX_PIXELS: f64 = 1_200_000.0;
/// The most memory that a decoded picture may take: 110 megapixels of colour, and a fourth less with transparency.
const MAX_DECODED_BYTES: u64 = 330_000_000;
/// A larger PNG is sent as JPEG.
const MAX_PNG_BYTES: usize = 500 << 10;
const JPEG_QUALITY: u8 = 85;

/// Why a picture can't be shown. The message goes after the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is in a format that has no decoder here.
    #[error("is a picture in {0} format, which can't be shown; convert it to JPEG or PNG")]
    Unsupported(&'static str),
    /// It has this width and height, which are too many pixels.
    #[error("is a picture of {0} by {1} pixels, which is too large to show")]
    TooLarge(u32, u32),
    /// It can't be decoded.
    #[error("is a damaged picture: {0}")]
    Damaged(String),
}

impl From<ImageError> for Error {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(_) => Self::Unsupported("a rare"),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

/// A picture as a model is shown it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Picture {
    /// `image/png` or `image/jpeg`.
    pub media_type: &'static str,
    /// The encoded file.
    pub bytes: Vec<u8>,
    /// The width and height of the original, upright.
    pub original: (u32, u32),
    /// Whether the file has further pages, which are not shown.
    pub has_more_pages: bool,
}

/// Whether a file begins like a picture, even one that [`fit`] refuses.
pub fn is_picture(start: &[u8]) -> bool {
    format(start).is_some()
}

fn format(start: &[u8]) -> Option<Result<ImageFormat, Error>> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    match (image::guess_format(start), start.get(4..12)) {
        (_, Some(b"ftypheic" | b"ftypheix" | b"ftypmif1")) => Some(Err(Error::Unsupported("HEIC"))),
        (_, Some(b"ftypavif")) => Some(Err(Error::Unsupported("AVIF"))),
        // A text can begin with "BM" or "GIF89a" too, but has no zero byte.
        (Ok(Bmp), _) if start.get(15..18) != Some(&[0; 3]) => None,
        (Ok(Gif), _) if !start.iter().take(1024).any(|&byte| byte == 0) => None,
        (Ok(format @ (Bmp | Gif | Jpeg | Png | Tiff | WebP)), _) => Some(Ok(format)),
        _ => None,
    }
}

/// The largest size of these proportions that a model is shown.
pub fn largest_size(width: f64, height: f64) -> (u32, u32) {
    let scale = (MAX_SIDE / width.max(height)).min((MAX_PIXELS / (width * height)).sqrt());
    // Rounding errors must not take a pixel from the side that sets the scale.
    let side = |length: f64| ((length * scale + 1e-6) as u32).max(1);
    (side(width), side(height))
}

/// Reduces a picture to [`largest_size`] if it is larger, and turns it as its Exif data says. Of an animation, it takes
/// the first frame.
pub fn fit(file: &[u8]) -> Result<Picture, Error> {
    let format = format(file).ok_or_else(|| Error::Damaged("its format is unknown".to_owned()))??;
    let mut decoder = ImageReader::with_format(Cursor::new(file), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return Err(Error::TooLarge(width, height));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut upright = DynamicImage::from(reduced(opaque(DynamicImage::from_decoder(decoder)?)));
    upright.apply_orientation(orientation);
    let is_turned = (upright.width() > upright.height()) != (width > height);
    let has_more_pages = format == ImageFormat::Tiff
        && tiff::decoder::Decoder::new(Cursor::new(file)).is_ok_and(|pages| pages.more_images());
    let encoded = encode(&upright.into_rgb8(), format == ImageFormat::Jpeg)?;
    Ok(Picture {
        original: if is_turned { (height, width) } else { (width, height) },
        has_more_pages,
        ..encoded
    })
}

/// Encodes pixels as they are. What is not a photo stays lossless, unless that is too large.
pub fn encode(pixels: &RgbImage, is_photo: bool) -> Result<Picture, Error> {
    let (mut media_type, mut bytes) = ("image/png", Vec::new());
    if !is_photo {
        pixels.write_with_encoder(PngEncoder::new(&mut bytes))?;
    }
    if is_photo || bytes.len() > MAX_PNG_BYTES {
        (media_type, bytes) = ("image/jpeg", Vec::new());
        pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    }
    Ok(Picture { media_type, bytes, original: pixels.dimensions(), has_more_pages: false })
}

fn reduced(pixels: RgbImage) -> RgbImage {
    let (width, height) = largest_size(pixels.width().into(), pixels.height().into());
    match f64::from(pixels.width().max(pixels.height())) / f64::from(width.max(height)) {
        ..=1.0 => pixels,
        ..2.0 => imageops::resize(&pixels, width, height, imageops::CatmullRom),
        // Averaging whole pixels is several times faster, and as good once each has a few to average.
        _ => imageops::thumbnail(&pixels, width, height),
    }
}

/// Puts a transparent picture on white, or on black if it is white itself. Providers differ in what they put behind it.
fn opaque(picture: DynamicImage) -> RgbImage {
    if !picture.has_alpha() {
        return picture.into_rgb8();
    }
    let picture = picture.into_rgba8();
    let is_white =
        picture.pixels().all(|pixel| pixel[3] < 128 || pixel.0[..3].iter().all(|&channel| channel > 220));
    let behind = if is_white { 0 } else { 255 };
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u16::from);
        [red, green, blue].map(|channel| ((channel * alpha + behind * (255 - alpha)) / 255) as u8).into()
    })
}
