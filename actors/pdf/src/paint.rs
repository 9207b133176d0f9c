//! Draws a page well enough to be read: a gradient is plain grey, and every blend mode but one is drawn as normal.
//!
//! It uses `tiny-skia`, since `hayro`'s own renderer would add about 200,000 lines to every cold build.

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, FillRule, Image, ImageData, ImageDrawProps,
    InterpreterCache, InterpreterSettings, LumaData, MaskType, Paint, SoftMask, TransformExt,
    font::{Glyph, GlyphRun},
    hayro_syntax::page::Page,
    interpret_page,
    kurbo::{Affine, BezPath, PathEl, Rect, Shape},
    pattern::{Pattern, TilingPattern},
    util::x_y_advances,
};
use image::{GrayImage, ImageBuffer, Pixel, RgbImage, imageops};
use tiny_skia::{self as skia, Mask, Pixmap, PixmapPaint, Transform};

/// The longest side of a pattern's tile, in pixels.
const MAX_TILE_PIXELS: f64 = 2048.0;

pub(crate) fn page<'a>(page: &Page<'a>, pixels: fn(f64, f64) -> (u32, u32)) -> Option<RgbImage> {
    let (page_width, page_height) = page.render_dimensions();
    let (width, height) = pixels(page_width.into(), page_height.into());
    let canvas =
        Affine::scale(f64::from(width) / f64::from(page_width)) * page.initial_transform(true).to_kurbo();
    let mut painter = Painter::new(width, height)?;
    painter.pixmap.fill(skia::Color::WHITE);
    let (area, cache) = (Rect::new(0.0, 0.0, width.into(), height.into()), InterpreterCache::new());
    let mut context = Context::new(canvas, area, &cache, page.xref(), InterpreterSettings::default());
    interpret_page(page, &mut context, &mut painter);
    let colours = painter.pixmap.pixels().iter().flat_map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]);
    RgbImage::from_vec(width, height, colours.collect())
}

/// A group that is drawn on a layer of its own, and what lies under it.
struct Group<'a> {
    under: Pixmap,
    paint: PixmapPaint,
    mask: Option<SoftMask<'a>>,
}

struct Painter<'a> {
    pixmap: Pixmap,
    clips: Vec<Mask>,
    /// A group that changes nothing needs no layer, and is `None`.
    groups: Vec<Option<Group<'a>>>,
}

impl<'a> Painter<'a> {
    fn new(width: u32, height: u32) -> Option<Self> {
        Some(Self { pixmap: Pixmap::new(width, height)?, clips: Vec::new(), groups: Vec::new() })
    }

    fn blank(&self) -> Option<Self> {
        Self::new(self.pixmap.width(), self.pixmap.height())
    }

    fn paint(&mut self, path: &BezPath, props: &DrawProps<'a>, mode: &DrawMode) -> Option<()> {
        let tile;
        let mut paint = skia::Paint::default();
        match &props.paint {
            Paint::Pattern(pattern) if let Pattern::Tiling(pattern) = &**pattern => {
                tile = self::tile(pattern)?;
                let place = transform(props.transform.inverse() * tile.1);
                let (spread, quality) = (skia::SpreadMode::Repeat, skia::FilterQuality::Bilinear);
                paint.shader = skia::Pattern::new(tile.0.as_ref(), spread, quality, pattern.opacity, place);
            }
            other => {
                let [red, green, blue, alpha] = colour(other);
                paint.set_color_rgba8(red, green, blue, alpha);
            }
        }
        let (path, place, clip) = (self::path(path)?, transform(props.transform), self.clips.last());
        if let DrawMode::Fill(rule) | DrawMode::FillAndStroke(rule, _) = mode {
            self.pixmap.fill_path(&path, &paint, fill_rule(*rule), place, clip);
        }
        if let DrawMode::Stroke(line) | DrawMode::FillAndStroke(_, line) = mode {
            let dash = skia::StrokeDash::new(line.dash_array.to_vec(), line.dash_offset);
            let stroke = skia::Stroke { width: line.line_width, dash, ..skia::Stroke::default() };
            self.pixmap.stroke_path(&path, &paint, &stroke, place, clip);
        }
        Some(())
    }

    fn grouped(&mut self, props: &DrawProps<'a>, draw: impl FnOnce(&mut Self)) {
        self.push_transparency_group(1.0, props.soft_mask.clone(), props.blend_mode, false, false);
        draw(self);
        self.pop_transparency_group();
    }

    /// Draws a picture, whose pixels `place` maps onto the page. It is first reduced to the size at which it is
    /// shown, since sampling a large one would drop thin strokes.
    fn picture(
        &mut self,
        colours: Result<ImageData, [u8; 4]>,
        alpha: Option<LumaData>,
        area: Affine,
    ) -> Option<()> {
        let (across, down) = x_y_advances(&area);
        let sizes = colours.iter().map(|all| (all.width(), all.height()));
        let (width, height) = sizes.chain(alpha.iter().map(|all| (all.width, all.height))).max()?;
        let (width, height) =
            (width.min(across.length().ceil() as u32), height.min(down.length().ceil() as u32));
        let mut pixmap = Pixmap::new(width, height)?;
        let grey = |all: LumaData| {
            Some(resized(&GrayImage::from_vec(all.width, all.height, all.data)?, width, height))
        };
        let (colours, channels) = match colours {
            Ok(ImageData::Luma(all)) => (grey(all)?, 1),
            Ok(ImageData::Rgb(all)) => {
                (resized(&RgbImage::from_vec(all.width, all.height, all.data)?, width, height), 3)
            }
            Err([red, green, blue, _]) => (vec![red, green, blue], 3),
        };
        let alphas = alpha.and_then(grey).unwrap_or_else(|| vec![u8::MAX]);
        let sources = colours.chunks(channels).cycle().zip(alphas.iter().cycle());
        for (pixel, (colour, &alpha)) in pixmap.pixels_mut().iter_mut().zip(sources) {
            *pixel = skia::ColorU8::from_rgba(colour[0], colour[channels / 2], colour[channels - 1], alpha)
                .premultiply();
        }
        let place = area * Affine::scale_non_uniform(1.0 / f64::from(width), 1.0 / f64::from(height));
        let paint = PixmapPaint { quality: skia::FilterQuality::Bilinear, ..PixmapPaint::default() };
        self.pixmap.draw_pixmap(0, 0, pixmap.as_ref(), &paint, transform(place), self.clips.last());
        Some(())
    }
}

impl<'a> Device<'a> for Painter<'a> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.grouped(&props, |painter| _ = painter.paint(path, &props, mode));
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.grouped(&props, |painter| {
            for glyph in run.glyphs().iter().filter(|_| !matches!(mode, DrawMode::Invisible)) {
                match &**glyph {
                    Glyph::Outline(shape) => {
                        _ = painter.paint(&(glyph.transform() * shape.outline()), &props, mode)
                    }
                    Glyph::Type3(shape) => {
                        shape.interpret(painter, props.transform, glyph.transform(), &props.paint)
                    }
                }
            }
        });
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let area = props.transform * Affine::scale_non_uniform(image.width().into(), image.height().into());
        let (across, down) = x_y_advances(&area);
        let shown = Some((across.length().ceil() as u32, down.length().ceil() as u32));
        match image {
            Image::Stencil(stencil) => {
                stencil.with_stencil(
                    |alpha, paint| _ = self.picture(Err(colour(paint)), Some(alpha), area),
                    shown,
                );
            }
            Image::Raster(raster) => {
                raster.with_rgba(|all, alpha| _ = self.picture(Ok(all), alpha, area), shown)
            }
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        let Some(mut mask) = Mask::new(self.pixmap.width(), self.pixmap.height()) else { return };
        if let Some(path) = path(&clip.path) {
            mask.fill_path(&path, fill_rule(clip.fill), false, Transform::identity());
        }
        if let Some(outer) = self.clips.last() {
            mask.data_mut().iter_mut().zip(outer.data()).for_each(|(inner, outer)| *inner &= outer);
        }
        self.clips.push(mask);
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        // A highlighter's colour is multiplied, and would otherwise cover its text.
        let is_multiplied = matches!(blend, BlendMode::Multiply | BlendMode::Darken);
        let blend_mode = if is_multiplied { skia::BlendMode::Multiply } else { skia::BlendMode::SourceOver };
        let layer = (opacity < 1.0 || mask.is_some() || is_multiplied).then(|| self.blank()).flatten();
        let paint = PixmapPaint { opacity, blend_mode, ..PixmapPaint::default() };
        let group = layer.map(|layer| Group {
            under: std::mem::replace(&mut self.pixmap, layer.pixmap),
            paint,
            mask,
        });
        self.groups.push(group);
    }

    fn pop_transparency_group(&mut self) {
        let Some(Group { under, paint, mask }) = self.groups.pop().flatten() else { return };
        let mut layer = std::mem::replace(&mut self.pixmap, under);
        if let Some((mask, mut painter)) = mask.and_then(|mask| Some((mask, self.blank()?))) {
            mask.interpret(&mut painter);
            let kind = match mask.mask_type() {
                MaskType::Luminosity => skia::MaskType::Luminance,
                MaskType::Alpha => skia::MaskType::Alpha,
            };
            layer.apply_mask(&Mask::from_pixmap(painter.pixmap.as_ref(), kind));
        }
        self.pixmap.draw_pixmap(0, 0, layer.as_ref(), &paint, Transform::identity(), None);
    }
}

/// One tile of a pattern, and the transform from its pixels to the page.
fn tile(pattern: &TilingPattern<'_>) -> Option<(Pixmap, Affine)> {
    let (across, down) = x_y_advances(&pattern.matrix);
    // A pattern that holds one picture is often given a huge step, so that it never repeats.
    let side = |step: f32, extent: f64, scale: f64| {
        let step = f64::from(step.abs()).min(extent.max(MAX_TILE_PIXELS / scale));
        (step, (step * scale).ceil().clamp(1.0, MAX_TILE_PIXELS))
    };
    let (x_step, width) = side(pattern.x_step, pattern.bbox.width(), across.length());
    let (y_step, height) = side(pattern.y_step, pattern.bbox.height(), down.length());
    let to_pixels = Affine::translate(-pattern.bbox.origin().to_vec2())
        .then_scale_non_uniform(width / x_step, height / y_step);
    let mut painter = Painter::new(width as u32, height as u32)?;
    pattern.interpret(&mut painter, to_pixels)?;
    Some((painter.pixmap, pattern.matrix * to_pixels.inverse()))
}

fn resized<P: Pixel<Subpixel = u8> + 'static>(
    all: &ImageBuffer<P, Vec<u8>>,
    width: u32,
    height: u32,
) -> Vec<u8> {
    match all.width() / width >= 4 && all.height() / height >= 4 {
        true => imageops::thumbnail(all, width, height).into_raw(),
        false => imageops::resize(all, width, height, imageops::Triangle).into_raw(),
    }
}

/// Both black and white text can be read on the grey that stands for a pattern.
fn colour(paint: &Paint<'_>) -> [u8; 4] {
    match paint {
        Paint::Color(colour) => colour.to_rgba().to_rgba8(),
        Paint::Pattern(_) => [170, 170, 170, 255],
    }
}

fn path(shape: &BezPath) -> Option<skia::Path> {
    let mut path = skia::PathBuilder::new();
    for element in shape.path_elements(0.1) {
        match element {
            PathEl::MoveTo(to) => path.move_to(to.x as f32, to.y as f32),
            PathEl::LineTo(to) => path.line_to(to.x as f32, to.y as f32),
            PathEl::QuadTo(a, to) => path.quad_to(a.x as f32, a.y as f32, to.x as f32, to.y as f32),
            PathEl::CurveTo(a, b, to) => {
                path.cubic_to(a.x as f32, a.y as f32, b.x as f32, b.y as f32, to.x as f32, to.y as f32);
            }
            PathEl::ClosePath => path.close(),
        }
    }
    path.finish()
}

fn transform(affine: Affine) -> Transform {
    let [a, b, c, d, e, f] = affine.as_coeffs().map(|number| number as f32);
    Transform::from_row(a, b, c, d, e, f)
}

fn fill_rule(rule: FillRule) -> skia::FillRule {
    match rule {
        FillRule::NonZero => skia::FillRule::Winding,
        FillRule::EvenOdd => skia::FillRule::EvenOdd,
    }
}
