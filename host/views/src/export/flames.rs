//! Draws a tree as a flame graph in SVG, roots at the top. Each box is an `svg` of its own, which clips its label.

use std::io::{self, Write};

use dp_args::message::printable;
use dp_profile::percent;

use super::name_tree::NameTree;
use super::preorder::Visit;

const HEADER_HEIGHT: usize = 34;
const ROW_HEIGHT: usize = 17;
/// A box with a smaller share of the whole, in percent, is left out.
const NARROWEST: f64 = 0.01;
const STYLE: &str = "#flames{background:white;font:12px monospace} #flames>svg{cursor:pointer} .match rect{fill:violet} \
    .edge,.match .edge{fill:none;stroke:white} div{display:flex;gap:10px;align-items:center;padding:4px;color:black;\
    font:13px sans-serif;white-space:nowrap} i{padding:1px 6px;font-style:normal}";

/// Makes text safe in XML and HTML, inside quotes too.
pub(super) fn escape(text: &str) -> String {
    // XML allows these two no more than it does control characters.
    html_escape::encode_quoted_attribute(&printable(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A part of a box's width, in one colour.
pub(super) struct Stripe {
    pub colour: String,
    pub percent: f64,
}

/// A colour, and what it means.
pub(super) struct LegendEntry {
    pub colour: String,
    pub meaning: &'static str,
}

/// The sum of a node with all below it, as a box.
pub(super) trait Flame: Clone + Default {
    /// At least that of its children together.
    fn width(&self) -> u64;
    /// What the tooltip says after the name.
    fn figures(&self, whole: &Self) -> String;
    fn stripes(&self, name: &str) -> Vec<Stripe>;
}

fn write_header(title: &str, legend: &[LegendEntry], height: usize, out: &mut dyn Write) -> io::Result<()> {
    let swatch = |entry: &LegendEntry| format!(r#"<i style="background:{}">{}</i>"#, entry.colour, entry.meaning);
    let legend: String = legend.iter().map(swatch).collect();
    let title = escape(title);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" id="flames" width="100%" height="{height}"><style>{STYLE}</style>
<foreignObject width="100%" height="{HEADER_HEIGHT}"><div xmlns="http://www.w3.org/1999/xhtml">
<input id="search" type="search" placeholder="Search ( / )" aria-label="Search"/><span id="found"></span>
<b>{title}</b>{legend}<span>Click a box to zoom, and the top one to go back.</span></div></foreignObject>"#
    )
}

fn write_stripes(stripes: &[Stripe], out: &mut dyn Write) -> io::Result<()> {
    let mut x = 0.0;
    for Stripe { colour, percent } in stripes {
        write!(out, r#"<rect x="{x:.1}%" width="{percent:.1}%" height="16" fill="{colour}"/>"#)?;
        x += percent;
    }
    write!(out, r#"<rect class="edge" width="100%" height="16"/>"#)
}

/// The tree's sums must have been accumulated.
pub(super) fn draw<F: Flame>(
    tree: &NameTree<F>,
    title: &str,
    legend: &[LegendEntry],
    out: &mut dyn Write,
) -> io::Result<()> {
    let whole = &tree.sums[0];
    let share = |width: u64| percent(width, whole.width());
    let visits: Vec<_> = tree.walk(|flame| share(flame.width()) >= NARROWEST).collect();
    let levels = visits.iter().map(|visit| visit.level + 1).max().unwrap_or(1);
    write_header(title, legend, HEADER_HEIGHT + ROW_HEIGHT * levels, out)?;

    // Where the next box of each level begins.
    let mut starts = vec![0u64; levels + 1];
    for Visit { node, level } in visits {
        let flame = &tree.sums[node];
        let x = share(starts[level]);
        let y = HEADER_HEIGHT + level * ROW_HEIGHT;
        let width = share(flame.width());
        starts[level + 1] = starts[level];
        starts[level] = starts[level].saturating_add(flame.width());

        let name = escape(tree.name(node));
        write!(out, r#"<svg x="{x:.5}%" y="{y}" width="{width:.5}%" height="16">"#)?;
        write!(out, "<title>{name} ({})</title>", flame.figures(whole))?;
        write_stripes(&flame.stripes(tree.name(node)), out)?;
        writeln!(out, r#"<text x="3" y="12">{name}</text></svg>"#)?;
    }
    writeln!(out, "<script>//<![CDATA[\n{}//]]></script></svg>", include_str!("../../web/svg.js"))
}
