//! Pictures of each format, size and orientation.

#![allow(clippy::unwrap_used)]

use std::io::Cursor;

use image::{
    DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage, codecs::jpeg::JpegEncoder,
};
use silica_pictures::{Error, fit, is_picture, largest_size};

/// A black picture whose top left quarter is white.
fn marked(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([if x < width / 2 && y < height / 2 { 255 } else { 0 }; 3]))
}

fn saved(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// The size of what a model is shown, and which corners are white, from the top left to the bottom right.
fn shown(file: &[u8]) -> ((u32, u32), [bool; 4]) {
    let pixels = image::load_from_memory(&fit(file).unwrap().bytes).unwrap().into_rgb8();
    let (right, bottom) = (pixels.width() - 1, pixels.height() - 1);
    let corners = [(0, 0), (right, 0), (0, bottom), (right, bottom)];
    (pixels.dimensions(), corners.map(|(x, y)| pixels.get_pixel(x, y)[0] > 200))
}

#[test]
fn each_format_becomes_png_or_jpeg() {
    use ImageFormat::*;
    for format in [Bmp, Gif, Jpeg, Png, Tiff, WebP] {
        let file = saved(marked(64, 32), format);
        assert_eq!(shown(&file), ((64, 32), [true, false, false, false]), "{format:?}");
        assert_eq!(fit(&file).unwrap().media_type, if format == Jpeg { "image/jpeg" } else { "image/png" });
    }
}

#[test]
fn a_photo_is_turned_upright_and_loses_its_metadata() {
    for (orientation, white_corner) in (1..=8).zip([0, 1, 3, 2, 0, 1, 3, 2]) {
        let exif =
            [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7], b"at home"]
                .concat();
        let mut file = Vec::new();
        let mut encoder = JpegEncoder::new(&mut file);
        encoder.set_exif_metadata(exif).unwrap();
        marked(64, 32).write_with_encoder(encoder).unwrap();
        let size = if orientation > 4 { (32, 64) } else { (64, 32) };
        assert_eq!(shown(&file), (size, [0, 1, 2, 3].map(|corner| corner == white_corner)), "{orientation}");
        let picture = fit(&file).unwrap();
        assert_eq!(picture.original, size);
        assert!(!picture.bytes.windows(7).any(|bytes| bytes == b"at home"));
    }
}

#[test]
fn a_large_picture_is_reduced() {
    assert_eq!(largest_size(4032.0, 3024.0), (1264, 948));
    assert_eq!(largest_size(1.0, 100_000.0), (1, 1568));
    for (width, height) in [(2000, 20), (5000, 50)] {
        let file = saved(marked(width, height), ImageFormat::Png);
        assert_eq!(shown(&file), ((1568, 15), [true, false, false, false]));
        assert_eq!(fit(&file).unwrap().original, (width, height));
    }
}

#[test]
fn what_is_drawn_on_transparency_stays_visible() {
    for ink in [0, 255] {
        let logo = RgbaImage::from_fn(8, 8, |x, _| Rgba([ink, ink, ink, if x < 4 { 255 } else { 0 }]));
        let is_white = ink == 255;
        assert_eq!(shown(&saved(logo, ImageFormat::Png)).1, [is_white, !is_white, is_white, !is_white]);
    }
}

#[test]
fn what_cannot_be_shown_is_named() {
    assert_eq!(fit(b"\0\0\0\x18ftypheic\0\0\0\0"), Err(Error::Unsupported("HEIC")));
    let png = saved(marked(64, 32), ImageFormat::Png);
    assert!(matches!(fit(&png[..60]), Err(Error::Damaged(_))));
    let mut bmp = saved(marked(4, 4), ImageFormat::Bmp);
    bmp[18..26].copy_from_slice(&[30_000_u32.to_le_bytes(); 2].concat());
    assert_eq!(fit(&bmp), Err(Error::TooLarge(30_000, 30_000)));
    for text in ["BMW and Audi make cars.", "GIF89a is a format.", "P1 is a priority.", ""] {
        assert!(!is_picture(text.as_bytes()), "{text}");
    }
}
