//! A flame graph in SVG, roots at the top. Each box is an `svg` of its own, which clips its label.

use std::hash::BuildHasher;
use std::io::{self, Write};

use dp_args::message::{printable, with_commas};
use dp_profile::{Weight, percent};
use rustc_hash::FxBuildHasher;

use super::Export;

const ROW_HEIGHT: usize = 17;
/// A box with a smaller share of the whole, in percent, is left out.
const NARROWEST: f64 = 0.01;

pub(super) fn escape(text: &str) -> String {
    // XML allows these two no more than it does control characters.
    html_escape::encode_quoted_attribute(&printable(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

struct Flame<'a> {
    name: &'a str,
    level: usize,
    /// The period of all that lies to its left.
    start: u64,
    weight: Weight,
}

impl Export<'_> {
    /// The first box is the whole.
    fn flames(&self) -> Vec<Flame<'_>> {
        let mut flames = vec![Flame { name: "all", level: 0, start: 0, weight: Weight::default() }];
        let mut open = vec![0];
        for (path, weight) in self.named_paths() {
            let shared = open[1..].iter().zip(&path).take_while(|&(&flame, &name)| flames[flame].name == name).count();
            open.truncate(shared + 1);
            for &name in &path[shared..] {
                flames.push(Flame {
                    name,
                    level: open.len(),
                    start: flames[0].weight.period,
                    weight: Weight::default(),
                });
                open.push(flames.len() - 1);
            }
            open.iter().for_each(|&flame| flames[flame].weight += weight);
        }
        flames
    }

    pub fn svg(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut flames = self.flames();
        let total = flames[0].weight;
        flames.retain(|flame| flame.weight.share_of(total) >= NARROWEST);
        let height = ROW_HEIGHT * flames.iter().map(|flame| flame.level + 1).max().unwrap_or(1);
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" id="flames" width="100%" height="{height}" font-family="monospace" font-size="12" cursor="pointer">"#
        )?;
        for Flame { name, level, start, weight } in flames {
            let (x, y, width) = (percent(start, total.period), level * ROW_HEIGHT, weight.share_of(total));
            let (hue, name, samples) =
                (10 + FxBuildHasher.hash_one(name) % 45, escape(name), with_commas(weight.samples));
            writeln!(
                out,
                r#"<svg x="{x:.5}%" y="{y}" width="{width:.5}%" height="16"><title>{name} ({samples} samples, {width:.2}%)</title><rect width="100%" height="16" fill="hsl({hue},85%,68%)" stroke="white"/><text x="3" y="12">{name}</text></svg>"#
            )?;
        }
        writeln!(out, "<script>//<![CDATA[\n{}//]]></script></svg>", include_str!("flame.js"))
    }
}
