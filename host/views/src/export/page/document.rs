//! The HTML around the payload: the header, a summary for viewers that run no script, the style and the script.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use dp_analysis::Quality;
use dp_profile::{FunctionId, percent};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::facts::{device, title};
use super::payload::Payload;
use crate::export::flames::escape;
use crate::export::request::Request;
use crate::text::verdict;

const SUMMARY_ROWS: usize = 30;
/// Level 1 has no code tables of its own, which costs a third in size. Higher levels cost time and gain little.
const GZIP_LEVEL: u32 = 2;
/// The page may load nothing and send nothing.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

macro_rules! web_files {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("../../../web/page/", $name))),*] };
}

const STYLES: &[&str] =
    &web_files!["style/colours.css", "style/frame.css", "style/timeline.css", "style/flame.css", "style/tables.css",];

/// Each comes after those that it imports.
const MODULES: &[&str] = &web_files![
    "data.js",
    "dom.js",
    "format.js",
    "view.js",
    "span.js",
    "selection.js",
    "sums.js",
    "search.js",
    "boxes.js",
    "flame.js",
    "functions.js",
    "details.js",
    "code.js",
    "calls.js",
    "causes.js",
    "lanes.js",
    "timeline.js",
    "filters.js",
    "answer.js",
    "about.js",
    "main.js",
];

/// One file cannot import from itself, so the modules become one and lose their `import` lines. No two of them
/// may declare the same name.
fn write_script(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<script type="module">"#)?;
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if !line.starts_with("import ") {
            writeln!(out, "{line}")?;
        }
    }
    writeln!(out, "</script>")
}

fn write_header(request: &Request<'_>, quality: &Quality, caveats: &[String], out: &mut dyn Write) -> io::Result<()> {
    let title = escape(&title(request.selection));
    let style = STYLES.concat();
    writeln!(
        out,
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width"><meta http-equiv="Content-Security-Policy" content="{POLICY}">
<style>{style}</style><header><h1 title="{title}">{title}</h1>"#
    )?;
    let mut findings = verdict(quality);
    let mut overview = vec![device(request.selection), findings.remove(0)];
    overview.retain(|part| !part.is_empty());
    writeln!(out, r#"<p class="hint">{}</p><div id="findings">"#, escape(&overview.join(" · ")))?;
    for line in findings.iter().chain(caveats) {
        writeln!(out, "<p>{}</p>", escape(line))?;
    }
    writeln!(out, "</div></header>")
}

/// Bug trackers often show an attachment without running its script. The script takes this away.
fn write_summary(request: &Request<'_>, hottest: &[(FunctionId, u64)], out: &mut dyn Write) -> io::Result<()> {
    let selection = request.selection;
    let metric = escape(request.event_name());
    writeln!(out, r#"<div id="plain"><p>If this stays, save the page and open it in a browser that runs its script."#)?;
    writeln!(out, "<h2>The hottest functions in {metric}</h2><pre>")?;
    let total = selection.total(request.metric);
    for &(function, period) in hottest.iter().take(SUMMARY_ROWS) {
        writeln!(out, "{:6.2}%  {}", percent(period, total.period), escape(selection.function(function).label()))?;
    }
    writeln!(out, "</pre></div>")
}

pub fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (payload, quality) = Quality::beside(request.selection, || Payload::new(request));
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(GZIP_LEVEL));
    gzip.write_all(&payload.bytes)?;
    let packed = BASE64_STANDARD.encode(gzip.finish()?);

    write_header(request, &quality, &payload.caveats, out)?;
    write_summary(request, &payload.hottest, out)?;
    out.write_all(include_bytes!("../../../web/page/frame.html"))?;
    writeln!(out, r#"<script id="recording" type="text/plain">{packed}</script>"#)?;
    write_script(out)?;
    writeln!(out, "</html>")
}
