//! Draws the ratios.

use std::error::Error;

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

/// A workload's name, and its ratios: unbounded, and bounded.
pub type Row = (&'static str, [Option<f64>; 2]);

pub fn draw(path: &str, rows: &[Row]) -> Result<(), Box<dyn Error>> {
    let lanes = [
        ("fixed(n) against the fastest unbounded peer", RGBColor(0x14, 0x5d, 0xa0)),
        ("bounded, with Block, against a bounded channel", RGBColor(0xe8, 0x9c, 0x31)),
    ];
    let page = SVGBackend::new(path, (820, 130 + 36 * rows.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let longest = rows
        .iter()
        .flat_map(|(_, ratios)| ratios.iter().flatten())
        .fold(1.1, |a: f64, &b| a.max(b));
    let mut chart = ChartBuilder::on(&page)
        .margin_top(64)
        .margin_left(250)
        .margin_right(20)
        .x_label_area_size(50)
        .build_cartesian_2d(0.0..longest + 0.1, rows.len() as f64..0.0)?;
    let font = |size| ("sans-serif", size).into_text_style(&page);
    chart
        .configure_mesh()
        .disable_mesh()
        .label_style(font(15))
        .x_desc("ebbpool's cost over the peer's, on two cores: shorter is better")
        .draw()?;
    for (lane, (name, colour)) in lanes.into_iter().enumerate() {
        let y = 14 + 22 * lane as i32;
        page.draw(&Rectangle::new([(250, y), (264, y + 14)], colour.filled()))?;
        page.draw_text(name, &font(16), (272, y + 1))?;
        for (row, (_, ratios)) in rows.iter().enumerate() {
            let Some(ratio) = ratios[lane] else { continue };
            let top = row as f64 + 0.1 + 0.4 * lane as f64;
            chart.draw_series([Rectangle::new(
                [(0.0, top), (ratio, top + 0.38)],
                colour.filled(),
            )])?;
            let style = font(14).pos(Pos::new(HPos::Left, VPos::Center));
            chart.draw_series([Text::new(
                format!("{ratio:.2}"),
                (ratio + 0.01, top + 0.2),
                style,
            )])?;
        }
    }
    for (row, (name, _)) in rows.iter().enumerate() {
        let (x, y) = chart.backend_coord(&(0.0, row as f64 + 0.5));
        page.draw_text(name, &font(16).pos(Pos::new(HPos::Right, VPos::Center)), (x - 8, y))?;
    }
    chart
        .draw_series([PathElement::new([(1.0, 0.0), (1.0, rows.len() as f64)], BLACK.mix(0.4))])?;
    Ok(page.present()?)
}
