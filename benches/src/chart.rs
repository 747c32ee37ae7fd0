//! Draws the ratios of the whole programs and the floods, each in the machine's state that suits
//! ebbpool least.

use std::{error::Error, path::Path};

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{
    rows::Group,
    summary::{Results, Summary},
};

const AHEAD: RGBColor = RGBColor(0x14, 0x5d, 0xa0);
const BEHIND: RGBColor = RGBColor(0xe8, 0x9c, 0x31);

enum Line<'a> {
    Heading(Group),
    Bar(&'a str, Summary),
}

pub fn draw(path: &Path, all: &[Results]) -> Result<(), Box<dyn Error>> {
    let (mut lines, mut longest) = (Vec::new(), 1.0_f64);
    for group in [Group::Programs, Group::Floods] {
        lines.push(Line::Heading(group));
        for results in all.iter().filter(|results| results.row.group == group) {
            let summaries = results.summaries().into_iter();
            let worst = summaries.max_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap();
            longest = longest.max(worst.ratio);
            lines.push(Line::Bar(results.row.title, worst));
        }
    }
    let page = SVGBackend::new(path, (970, 70 + 24 * lines.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let bottom = lines.len() as f64;
    let mut chart = ChartBuilder::on(&page)
        .margin_top(10)
        .margin_left(340)
        .margin_right(230)
        .x_label_area_size(50)
        .build_cartesian_2d(0.0..longest, bottom..0.0)?;
    let font = |side| ("sans-serif", 16).into_text_style(&page).pos(Pos::new(side, VPos::Center));
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(8)
        .label_style(("sans-serif", 16))
        .x_desc("ebbpool's time over the best peer's, on two cores: below 1 it is ahead")
        .draw()?;
    for (index, line) in lines.iter().enumerate() {
        let middle = index as f64 + 0.5;
        let (left, y) = chart.backend_coord(&(0.0, middle));
        match line {
            Line::Heading(group) => {
                page.draw_text(&group.title().to_uppercase(), &font(HPos::Right), (left - 8, y))?;
            }
            Line::Bar(title, Summary { ratio, peer, .. }) => {
                let ratio = *ratio;
                let colour = if ratio <= 1.0 { AHEAD } else { BEHIND };
                let corners = [(0.0, middle - 0.35), (ratio, middle + 0.35)];
                chart.draw_series([Rectangle::new(corners, colour.filled())])?;
                page.draw_text(title, &font(HPos::Right), (left - 8, y))?;
                let (right, _) = chart.backend_coord(&(longest, middle));
                let label = format!("{ratio:.2} × {peer}");
                page.draw_text(&label, &font(HPos::Left), (right + 8, y))?;
            }
        }
    }
    chart.draw_series([PathElement::new([(1.0, 0.0), (1.0, bottom)], BLACK.mix(0.6))])?;
    Ok(page.present()?)
}
